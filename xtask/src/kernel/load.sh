#!/bin/sh
# In the guest: loads the module with these parameters, unloads it, and checks
# that nothing of it remains.
set -e

insmod /kslots.ko "$@"
top=/sys/kernel/debug/kslots-function-table/top
[ ! -e $top ] || cat $top >/out/top
rmmod kslots
# A kernel with our patches has this of its own.
counters=/sys/kernel/debug/kslots
# A shared kworker keeps the name of the last queue that it served: that is no leak.
if grep -sE '^(kworker/R-)?kslots' /proc/modules /proc/[0-9]*/comm ||
	find /sys/module /sys/kernel/debug -maxdepth 1 ! -path $counters | grep kslots; then
	echo "rmmod left that behind"
	exit 1
fi
