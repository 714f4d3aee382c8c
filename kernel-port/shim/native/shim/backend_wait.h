/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Wait queues in user space. */
