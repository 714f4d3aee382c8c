/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The factors between jiffies and other units, where a jiffy is a millisecond. */
#ifndef _SHIM_GENERATED_TIMECONST_H
#define _SHIM_GENERATED_TIMECONST_H

#define HZ_TO_MSEC_NUM		1
#define HZ_TO_MSEC_DEN		1
#define MSEC_TO_HZ_NUM		1
#define MSEC_TO_HZ_DEN		1
#define HZ_TO_USEC_NUM		1000
#define HZ_TO_USEC_DEN		1
#define USEC_TO_HZ_NUM		1
#define USEC_TO_HZ_DEN		1000
#define HZ_TO_NSEC_NUM		1000000
#define HZ_TO_NSEC_DEN		1
#define NSEC_TO_HZ_NUM		1
#define NSEC_TO_HZ_DEN		1000000

#endif /* _SHIM_GENERATED_TIMECONST_H */
