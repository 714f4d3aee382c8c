// SPDX-License-Identifier: GPL-2.0 OR MIT
//! Slots for executing instructions out of line.
