#!/bin/sh
# In the guest: tries the module's refusals, its losses and its unloading, under load.
set -eu

files=/sys/kernel/debug/kslots_profiler
parameters=/sys/module/kslots_profiler/parameters

# The command in $2 must fail, with a message that holds $1.
refused() {
	if sh -c "$2" >/dev/null 2>/tmp/why || ! grep -q "$1" /tmp/why; then
		echo "not refused with '$1': $2"
		cat /tmp/why
		exit 1
	fi
}

state_is() {
	[ "$(xargs <$files/control)" = "$1" ] || {
		echo "the state is not '$1': $(cat $files/control)"
		exit 1
	}
}

yes | cat >/dev/null &
load=$!

insmod /kslots_profiler.ko records=16
state_is empty
refused "No data" "cat $files/capture"
refused "Invalid argument" "echo begin >$files/control"
refused "Invalid argument" "echo 15 >$parameters/records"
echo 16777216 >$parameters/records
refused "allocate memory" "echo start >$files/control"
echo 16 >$parameters/records

# Nobody reads these small buffers until the end, so they overflow.
echo start >$files/control
state_is recording
refused "busy" "echo start >$files/control"
mkdir -p /etc
echo "user:x:1000:1000::/:/bin/sh" >/etc/passwd
chmod 755 /sys/kernel/debug
refused "Permission denied" "su user -c 'head -c 1 $files/capture'"
refused "Permission denied" "su user -c 'echo stop >$files/control'"
usleep 200000
echo stop >$files/control
state_is stopped
cat $files/capture >/out/lossy.capture
state_is empty

# A reader holds the module, and a signal ends its read.
echo start >$files/control
cat $files/capture >/tmp/read &
reader=$!
# Until it has more than the header.
until [ -s /tmp/read ] && [ "$(wc -c </tmp/read)" -gt 104 ]; do usleep 10000; done
refused "busy" "cat $files/capture"
refused "unavailable" "rmmod kslots_profiler"
kill $reader
wait $reader 2>/dev/null || :
state_is recording
echo stop >$files/control
cat $files/capture >/out/resumed.capture

# Starts, stops and reads race each other, and then rmmod. Any may be refused.
repeat() {
	for _ in $(seq "$1"); do
		sh -c "$2" >/dev/null 2>&1 || usleep 20000
	done
}
repeat 5 "echo start >$files/control" &
starter=$!
repeat 10 "echo stop >$files/control && usleep 50000" &
stopper=$!
repeat 30 "cat $files/capture" &
reader=$!
wait $starter
until rmmod kslots_profiler 2>/dev/null; do echo stop >$files/control; done
wait $stopper $reader

for _ in 1 2 3; do
	insmod /kslots_profiler.ko
	echo start >$files/control
	rmmod kslots_profiler
done

kill $load

# More than one of the reader's batches, left until after the stop and read in odd pieces.
insmod /kslots_profiler.ko
echo start >$files/control
for _ in $(seq 400); do (:); done
# The last may have been preempted on its way out.
usleep 100000
echo stop >$files/control
dd if=$files/capture of=/out/backlog.capture bs=333 2>/dev/null
rmmod kslots_profiler

insmod /kslots_profiler.ko balancer=no_such_function records=256
echo start >$files/control
state_is "recording missing: no_such_function"
usleep 100000
echo stop >$files/control
cat $files/capture >/out/partial.capture
rmmod kslots_profiler

[ ! -e $files ]
