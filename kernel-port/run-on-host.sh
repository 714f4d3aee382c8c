#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds, loads, tests, benchmarks and unloads the module on this machine, and
# saves the results. With -e it runs the experiments of docs/compare.md instead.
# It needs only a POSIX shell: busybox will do.
set -eu

usage() {
	cat <<END
usage: $0 [-m MODULE] [-o DIR] [PARAMETER=VALUE]...
       $0 -e [-m MODULE -p PROGRAM] [-o DIR] [PARAMETER=VALUE]...

Runs the self-tests, the torture tests and the benchmarks in the running kernel.
It loads every CPU, and a bug can crash the machine.

  -e          time this kernel's probes, breakpoints and tracers instead
  -m MODULE   load this module, such as a signed one, instead of building it
  -p PROGRAM  with -e and -m, the ks-experiments to run
  -o DIR      a new directory for the results (default: kslots-results-DATE)

The parameters go to insmod: suites=, threads=, seconds=, torture=0, bench=0.
With -e they are seconds=, rounds=, threads= and only=: see docs/compare.md.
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

run_tests() {
	echo "Running; 'dmesg -w' shows the progress."
	if as_root insmod "$module" "$@"; then
		as_root rmmod kslots || failure="rmmod failed"
	else
		failure="the load failed"
	fi
}

# What tells the two kernels apart, and a whole samples.csv from one that was cut short.
describe_experiments() {
	if grep -qw uprobe_xol_size /proc/kallsyms; then echo "side: patched"; else echo "side: stock"; fi
	[ -s "$results/samples.csv" ] || return 0
	echo "samples: $(($(wc -l <"$results/samples.csv") - 1))"
	echo "last sample: $(tail -n 1 "$results/samples.csv")"
}

run_experiments() {
	if ! as_root insmod "$module"; then
		failure="the load failed"
		return
	fi
	as_root grep '\[ks_experiments\]' /proc/kallsyms >"$results/module.map" || true
	as_root "$program" "$results/samples.csv" "$@" || failure="an experiment failed"
	describe_experiments >>"$results/machine.txt"
	as_root rmmod ks_experiments || failure="rmmod failed"
}

name=kslots
module=
program=
results=kslots-results-$(date +%Y%m%d-%H%M%S)
while getopts em:p:o:h option; do
	case $option in
	e) name=ks_experiments ;;
	m) module=$OPTARG ;;
	p) program=$OPTARG ;;
	o) results=$OPTARG ;;
	h) usage && exit ;;
	*) usage >&2 && exit 2 ;;
	esac
done
shift $((OPTIND - 1))
# The kernel would only warn of a misspelt parameter, and run without it.
for parameter; do
	case $name:$parameter in
	kslots:suites=* | kslots:torture=* | kslots:bench=*) ;;
	kslots:threads=* | kslots:seconds=*) ;;
	ks_experiments:threads=* | ks_experiments:seconds=*) ;;
	ks_experiments:rounds=* | ks_experiments:only=*) ;;
	*) die "unknown parameter '$parameter'; -h lists them" ;;
	esac
done
sources=$(dirname "$0")
if [ $name = kslots ]; then
	[ -z "$program" ] || die "-p goes with -e"
	set -- torture=1 bench=1 "$@"
else
	sources=$sources/integration/experiments
	program=${program:-$sources/ks-experiments}
	case $program in
	*/*) ;;
	*) program=./$program ;;
	esac
fi

[ ! -d /sys/module/$name ] || die "$name is loaded already; run 'rmmod $name' first"
[ ! -e "$results" ] || die "$results exists already"
if [ -z "$module" ]; then
	make -C "$sources" -j "$(nproc)" || die "the build failed; see docs/kernel.md"
	module=$sources/module/$name.ko
fi
[ $name = kslots ] || [ -x "$program" ] || die "no program at $program"
[ -f "$module" ] || die "no module at $module"
as_root true || die "loading a module takes root, or sudo"

mkdir -p -- "$results"
describe_machine "$@" >"$results/machine.txt"
run="kslots-run-$$-$(date +%s):"
taints=$(fault_taints)
failure=

# Ctrl-C ends the tests or the experiments. What they printed is still saved.
trap : INT
mark begin
# Should the machine crash, what was saved so far survives.
sync
if [ $name = kslots ]; then
	run_tests "$@"
else
	run_experiments "$@"
fi
mark end

log=$results/kernel.log
as_root dmesg | sed -n "/$run begin/,/$run end/p" >"$log"
if [ ! -s "$log" ]; then
	as_root dmesg >"$log"
	failure=${failure:-"the kernel's log lost the start of the run; boot with log_buf_len=4M"}
fi
if [ $name = kslots ]; then
	sed -n 's/^\(\[[^]]*\]\)* \{0,1\}//; /^ *\(KTAP version\|1\.\.\|ok \|not ok \|# \)/p' "$log" |
		tee "$results/results.ktap"
fi

if grep -qs 'not ok ' "$results/results.ktap"; then
	failure="a test failed"
elif [ "$(fault_taints)" != "$taints" ] || grep -qE 'WARNING: |BUG: |detected stall' "$log"; then
	failure="the kernel complained"
elif grep -qE 'Lockdown: |Loading of .* is rejected' "$log"; then
	failure="the kernel takes only signed modules; see Secure Boot in docs/kernel.md"
elif [ $name = kslots ] && ! grep -q '^ok ' "$results/results.ktap"; then
	failure=${failure:-"no test ran"}
fi
echo "result: ${failure:-pass}" >>"$results/machine.txt"
[ -z "$failure" ] || die "$failure; log: $log"
echo "Passed. The results are in $results"
