#!/bin/sh
# In the guest: tries `kslots-report record`, after interface.sh has made a user.
set -eu

files=/sys/kernel/debug/kslots_profiler
record="kslots-report record --module /kslots_profiler.ko"
trap '[ $? = 0 ] || { echo "in: $step"; cat /tmp/said; }' EXIT

# The command in $3 must exit with the status $1, and say $2.
expect() {
	step=$3 status=0
	sh -c "$3" >/tmp/said 2>&1 || status=$?
	[ $status = "$1" ]
	grep -q "$2" /tmp/said
}

unloaded() {
	[ ! -e /sys/module/kslots_profiler ]
}

# Starts a long recording, and sends it a signal once it is under way.
interrupt() {
	step="kill -$1" status=0
	$record --seconds 600 -o "$1.capture" >/tmp/said 2>&1 &
	until [ -s "$1.capture" ]; do usleep 50000; done
	kill "-$1" $!
	wait $! 2>/dev/null || status=$?
}

mkdir -m 777 /tmp/work
cd /tmp/work

# From nothing: it has the module built, by a stand-in for make, and mounts debugfs.
cat >/bin/make <<'END'
#!/bin/sh
[ "$4" = profiler ] && mkdir -p "$3/module/profiler" && cp /kslots_profiler.ko "$3/module/profiler"
END
chmod +x /bin/make
umount /sys/kernel/debug
expect 0 "Run-queue wait" "kslots-report record --seconds 0.3"
grep -q "</svg>" profile-1.svg
unloaded
mount -t debugfs debugfs /sys/kernel/debug

expect 7 "Run-queue wait" "$record -o /out/program.capture --svg program.svg \
	sh -c 'printf profiled >/proc/self/comm; usleep 10000; exit 7'"
expect 1 "File exists" "$record -o profile-1.capture"
expect 1 "cannot run /nothing" "$record /nothing"
expect 1 "not a module" "kslots-report record --module /command.sh"
expect 1 "lower --records" "$record --records 16777216"
[ ! -e profile-2.capture ]
unloaded

interrupt INT
[ $status = 0 ]
grep -q "Run-queue wait" /tmp/said
unloaded
interrupt KILL
until unloaded; do usleep 50000; done

# A module that was loaded stays as it was, and so does another's recording.
insmod /kslots_profiler.ko records=4096
expect 0 "profile-2.svg" "kslots-report record --records 64 true"
[ "$(cat /sys/module/kslots_profiler/parameters/records)" = 4096 ]
echo start >$files/control
expect 1 "another recording" "kslots-report record true"
[ "$(cat $files/control)" = recording ]
rmmod kslots_profiler

# A user's program and files stay the user's. The stand-in for sudo runs a set-uid copy.
expect 1 "takes root, or sudo" "su user -c '$record true'"
cp /bin/kslots-report /bin/as-root
chmod 4755 /bin/as-root
cat >/bin/sudo <<'END'
#!/bin/sh
shift && exec as-root "$@"
END
chmod 755 /bin/sudo
expect 0 "^1000$" "su user -c '$record -o user.capture id -u'"
[ "$(stat -c %u user.capture user.svg | xargs)" = "1000 1000" ]
unloaded

if [ -d /sys/kernel/sched_ext ]; then
	expect 0 "Run-queue wait" "with-sched-ext $record -o /out/sched_ext.capture --seconds 1"
	cp /tmp/said /out/sched_ext.txt
fi
