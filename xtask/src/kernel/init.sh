#!/bin/sh
# The guest's first process: runs /script, sends back /out, and powers off.
# verdict.rs reads the "kslots-guest:" lines.

export PATH=/bin
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t debugfs debugfs /sys/kernel/debug 2>/dev/null
mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null

# Through the kernel's log, so that it keeps its place among the kernel's lines.
say() {
	echo "<2>kslots-guest: $*" >/dev/kmsg
}

# The port is a serial card, since distributions build that driver in.
send_files() {
	for tty in /sys/class/tty/ttyS*; do
		case $(readlink "$tty") in
		*/pci*)
			{ stty raw -echo clocal <&1 && tar -cz -C /out .; } >"/dev/${tty##*/}"
			return
			;;
		esac
	done
	echo "cannot send /out: the kernel needs CONFIG_SERIAL_8250_PCI=y"
	return 1
}

say start
sh -e /script
status=$?
if [ -n "$(ls -A /out)" ]; then
	send_files || status=1
fi
# Setting the line waits until all that the script wrote has left.
stty onlcr
say "exit $status tainted $(cat /proc/sys/kernel/tainted)"
poweroff -f
