// SPDX-License-Identifier: GPL-2.0 OR MIT
//! Admission of hardware breakpoints.
