#!/bin/sh
# In the guest: tortures each suite in $1, with the other arguments as parameters,
# while every CPU but the first goes offline and comes back, again and again.
set -eu

suites=$1
shift

# A request is refused while a test has hotplug disabled.
set_online() {
	until echo "$1" >"$2"; do usleep 100000; done 2>/dev/null
}

while [ ! -e /tmp/stop ]; do
	for state in 0 1; do
		for cpu in /sys/devices/system/cpu/cpu[1-9]*/online; do
			set_online $state "$cpu"
		done
		usleep 50000
	done
done &

# On a busy host, an emulated CPU may take longer to go than a test lasts.
for suite in $suites; do
	tries=0
	dmesg -c >/dev/null
	until dmesg | grep -q 'CPUs went offline'; do
		tries=$((tries + 1))
		if [ $tries -gt 10 ]; then
			echo "no CPU went offline during the torture of $suite"
			exit 1
		fi
		sh /load.sh torture=1 suites="$suite" "$@"
	done
done
touch /tmp/stop
wait $!
