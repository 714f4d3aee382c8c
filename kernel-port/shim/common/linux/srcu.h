/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#include <shim/kernel.h>
