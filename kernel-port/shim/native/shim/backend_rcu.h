/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* RCU in user space. */
