// SPDX-License-Identifier: GPL-2.0 OR MIT
//! Per-CPU buffers of fixed-size records.
