// SPDX-License-Identifier: GPL-2.0 OR MIT
//! Function addresses to metadata.
