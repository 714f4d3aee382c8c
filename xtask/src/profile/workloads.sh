#!/bin/sh
# In the guest: runs each workload for $1 seconds with the profiler off, on and
# off again. Leaves the captures and the kernel's own accounts in /out.
set -eu

seconds=$1
cpus=$(nproc)
files=/sys/kernel/debug/kslots_profiler

# Runs a command in the background under a name.
worker() {
	(
		printf %s "$1" >/proc/self/comm
		shift
		"$@"
	) &
	workers="$workers $!"
}

spin() {
	while :; do :; done
}

# Notes the kernel's account of it after each nap, as accounts() does but with no pid.
nap() {
	while :; do
		usleep 20000
		read -r account </proc/self/schedstat
		echo "0 $account"
	done >/out/naps
}

produce() {
	exec yes >/tmp/pipe
}

consume() {
	exec cat </tmp/pipe >/dev/null
}

# Throws task $1 between two CPUs, from new tasks that all get the same pid.
churn() {
	while :; do
		for mask in 1 2; do
			echo 9999 >/proc/sys/kernel/ns_last_pid
			taskset -p $mask "$1" >/dev/null
		done
	done
}

idle() {
	worker napper nap
}

overloaded() {
	for number in $(seq $((2 * cpus))); do
		worker "spinner-$number" spin
	done
	worker producer produce
	worker consumer consume
	worker '=<spinner>&"' spin
	worker churner churn $!
}

snapshot() {
	cat /proc/schedstat /proc/uptime /proc/stat >"/out/$1"
}

# Stops the workers, so that their accounts stand still, and prints those.
accounts() {
	for pid in $workers; do
		kill -STOP "$pid"
	done
	for pid in $workers; do
		until grep -q 'T (stopped)' "/proc/$pid/status"; do usleep 10000; done
	done
	# A task shows as stopped a moment before it leaves its CPU.
	usleep 100000
	for pid in $workers; do
		read -r account <"/proc/$pid/schedstat"
		echo "$pid $account"
	done
}

run() {
	workers=
	$1
	snapshot "$1.$2.from"
	sleep "$seconds"
	snapshot "$1.$2.to"
	accounts >"/out/$1.$2.tasks"
}

dismiss() {
	for pid in $workers; do
		kill -KILL "$pid"
		wait "$pid" 2>/dev/null || :
	done
}

mkfifo /tmp/pipe
insmod /kslots_profiler.ko
for workload in idle overloaded; do
	run $workload before
	dismiss
	snapshot $workload.outer.from
	echo start >$files/control
	cat $files/capture >/out/$workload.capture &
	reader=$!
	snapshot $workload.inner.from
	run $workload on
	snapshot $workload.inner.to
	echo stop >$files/control
	snapshot $workload.outer.to
	wait $reader
	dismiss
	run $workload after
	dismiss
done
rmmod kslots_profiler
