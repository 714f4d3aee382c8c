#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds, loads, tests, benchmarks and unloads the module on this machine, and
# saves the results. It needs only a POSIX shell: busybox will do.
set -eu

usage() {
	cat <<END
usage: $0 [-m MODULE] [-o DIR] [PARAMETER=VALUE]...

Runs the self-tests, the torture tests and the benchmarks in the running kernel.
It loads every CPU, and a bug can crash the machine.

  -m MODULE  load this kslots.ko, such as a signed one, instead of building it
  -o DIR     a new directory for the results (default: kslots-results-DATE)

The parameters go to insmod: suites=, threads=, seconds=, torture=0, bench=0.
END
}

die() {
	echo "$0: $*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# In the kernel's log, from where this run's part of it can be cut out.
mark() {
	echo "$run $1" | as_root tee /dev/kmsg >/dev/null
}

describe_machine() {
	echo "version: 1"
	echo "date: $(date -u +%Y-%m-%dT%H:%M:%SZ)"
	echo "parameters: $*"
	echo "kernel: $(uname -srvm)"
	echo "command line: $(cat /proc/cmdline)"
	echo "online CPUs: $(cat /sys/devices/system/cpu/online)"
	echo "governor: $(cat /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor 2>/dev/null)"
	echo "machine: $(cat /sys/class/dmi/id/product_name 2>/dev/null)"
	lscpu 2>/dev/null || sed '/^$/q' /proc/cpuinfo
}

# The taints for a machine check, a bad page, an oops, a warning and a soft lockup.
fault_taints() {
	echo $(($(cat /proc/sys/kernel/tainted) & (1 << 4 | 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14)))
}

module=
results=kslots-results-$(date +%Y%m%d-%H%M%S)
while getopts m:o:h option; do
	case $option in
	m) module=$OPTARG ;;
	o) results=$OPTARG ;;
	h) usage && exit ;;
	*) usage >&2 && exit 2 ;;
	esac
done
shift $((OPTIND - 1))
# The kernel would only warn of a misspelt parameter, and run without it.
for parameter; do
	case $parameter in
	suites=* | threads=* | seconds=* | torture=* | bench=*) ;;
	*) die "unknown parameter '$parameter'; -h lists them" ;;
	esac
done
set -- torture=1 bench=1 "$@"

[ ! -d /sys/module/kslots ] || die "kslots is loaded already; run 'rmmod kslots' first"
[ ! -e "$results" ] || die "$results exists already"
if [ -z "$module" ]; then
	make -C "$(dirname "$0")" -j "$(nproc)" || die "the build failed; see docs/kernel.md"
	module=$(dirname "$0")/module/kslots.ko
fi
[ -f "$module" ] || die "no module at $module"
as_root true || die "loading a module takes root, or sudo"

mkdir -p -- "$results"
describe_machine "$@" >"$results/machine.txt"
run="kslots-run-$$-$(date +%s):"
taints=$(fault_taints)
failure=

echo "Running; 'dmesg -w' shows the progress."
# Ctrl-C kills insmod, which ends the tests. What they printed is still saved.
trap : INT
mark begin
# Should the machine crash, what was saved so far survives.
sync
if as_root insmod "$module" "$@"; then
	as_root rmmod kslots || failure="rmmod failed"
else
	failure="the load failed"
fi
mark end

log=$results/kernel.log
as_root dmesg | sed -n "/$run begin/,/$run end/p" >"$log"
if [ ! -s "$log" ]; then
	as_root dmesg >"$log"
	failure=${failure:-"the kernel's log lost the start of the run; boot with log_buf_len=4M"}
fi
sed -n 's/^\(\[[^]]*\]\)* \{0,1\}//; /^ *\(KTAP version\|1\.\.\|ok \|not ok \|# \)/p' "$log" \
	>"$results/results.ktap"
cat "$results/results.ktap"

if grep -q 'not ok ' "$results/results.ktap"; then
	failure="a test failed"
elif [ "$(fault_taints)" != "$taints" ] || grep -qE 'WARNING: |BUG: |detected stall' "$log"; then
	failure="the kernel complained"
elif grep -qE 'Lockdown: |Loading of .* is rejected' "$log"; then
	failure="the kernel takes only signed modules; see Secure Boot in docs/kernel.md"
elif ! grep -q '^ok ' "$results/results.ktap"; then
	failure=${failure:-"no test ran"}
fi
echo "result: ${failure:-pass}" >>"$results/machine.txt"
[ -z "$failure" ] || die "$failure; log: $log"
echo "Passed. The results are in $results"
