#!/bin/sh
# In the guest: loads the module with these parameters, unloads it, and checks
# that nothing of it remains.
set -e

insmod /kslots.ko "$@"
top=/sys/kernel/debug/kslots-function-table/top
[ ! -e $top ] || cat $top >/out/top
# The example's file: a header, and two frames with a level and a text each.
log=/sys/kernel/debug/kslots-recorder-log
if [ -e $log ]; then
	dd if=$log of=/tmp/log bs=7 2>/dev/null
	found="$(wc -c </tmp/log) $(strings -n 5 /tmp/log | xargs) $(wc -c <$log)"
	echo "The recorder's example file gave: $found"
	[ "$found" = "88 ksrecord hello from the kernel 16" ]
fi
rmmod kslots
# kthread_stop() returns a moment before its thread leaves /proc.
for _ in $(seq 50); do
	grep -qs '^kslots/' /proc/[0-9]*/comm || break
	usleep 100000
done
# A kernel with our patches has this of its own.
counters=/sys/kernel/debug/kslots
# A shared kworker keeps the name of the last queue that it served: that is no leak.
if grep -sE '^(kworker/R-)?kslots' /proc/modules /proc/[0-9]*/comm ||
	find /sys/module /sys/kernel/debug -maxdepth 1 ! -path $counters | grep kslots; then
	echo "rmmod left that behind"
	exit 1
fi
