#!/bin/sh
# In a kernel with fault injection: fails each allocation that starting the
# profiler makes, and then each that opening its capture does.
set -eu

files=/sys/kernel/debug/kslots_profiler
echo N >/sys/kernel/debug/failslab/ignore-gfp-wait
echo 0 >/sys/kernel/debug/failslab/verbose

start() {
	echo start >&3
}

open_capture() {
	true <$files/capture
}

# Runs $1 until it makes fewer allocations than the one that is to fail, with $2 after each.
fail_alloc() {
	nth=0 left=0 refused=0
	while [ "$left" = 0 ]; do
		nth=$((nth + 1))
		exec 5</proc/self/fail-nth
		echo $nth >&4
		$1 || refused=$((refused + 1))
		read -r left <&5
		echo 0 >&4
		eval "$2"
	done 2>/dev/null
	echo "$1: failed $((nth - 1)) allocations in turn, and it gave up $refused times"
	[ $refused -gt 0 ]
}

# So small that kvmalloc() has no second try.
insmod /kslots_profiler.ko records=16
exec 3>$files/control 4>/proc/self/fail-nth
fail_alloc start "echo stop >&3"
fail_alloc open_capture :
exec 3>&-
rmmod kslots_profiler
