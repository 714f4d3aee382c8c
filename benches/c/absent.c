// SPDX-License-Identifier: MIT OR Apache-2.0
/* Stands for a peer that is not installed. */
const void *const ABSENT;
