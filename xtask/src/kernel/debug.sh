#!/bin/sh
# In a debug kernel: runs the command in $1 under the detectors, and then commits
# each of the other arguments' planted bugs. debug.rs reads the "planting" lines.
set -eu

kcsan=/sys/kernel/debug/kcsan
kmemleak=/sys/kernel/debug/kmemleak

# kmemleak suspects only what is 5 s old, and unchanged since the scan before.
scan_for_leaks() {
	[ -e $kmemleak ] || return 0
	sleep 6
	echo scan >$kmemleak
	echo scan >$kmemleak
	while read -r line; do
		echo "<2>$line" >/dev/kmsg
	done <$kmemleak
}

if [ -e $kcsan ]; then
	# Twenty times the usual share of accesses.
	echo 200 >/sys/module/kcsan/parameters/skip_watch
	echo on >$kcsan
fi
sh -ec "$1"
scan_for_leaks
shift

for bug; do
	echo "<2>kslots-guest: planting $bug" >/dev/kmsg
	insmod /kslots_planted.ko bug="$bug"
	[ "$bug" != leak ] || scan_for_leaks
	rmmod kslots_planted
done
[ ! -e $kcsan ] || echo off >$kcsan
