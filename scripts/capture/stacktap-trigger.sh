#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Watches CPU use or pressure, and records when it is high. See docs/operating.md.
set -eu

usage() {
	cat <<'END'
Usage: stacktap-trigger.sh [OPTIONS] FOLDER [RECORD OPTIONS]

Records into FOLDER whenever a threshold is reached, until it gets SIGINT or SIGTERM.

  --cpu PERCENT        CPU use; 100 is one whole CPU
  --pressure PERCENT   the share of time in which some task waited for a CPU
  --cgroup PATH        watch and record this v2 cgroup, and not the machine
  --every SECONDS      how long each reading takes; default 5
  --cool-down SECONDS  the pause after a capture; default 300
  --duration TIME      how long to record; default 30s
  --keep N             how many profiles to leave; default 20
  --verbose            print every reading

Example: stacktap-trigger.sh --cpu 350 --cgroup system.slice/nginx.service /var/lib/spikes
END
}

say() {
	printf 'stacktap-trigger: %s\n' "$1" >&2
}

fail() {
	say "$2"
	exit "$1"
}

# need_number OPTION VALUE
need_number() {
	case $2 in
	'' | 0* | *[!0-9]* | ???????*) fail 2 "$1 takes a whole number from 1 to 999999" ;;
	esac
}

find_cgroup() {
	root=$(findmnt --first-only --noheadings --types cgroup2 --output TARGET) ||
		fail 1 "cgroup v2 is not mounted; mount it, or leave out --cgroup"
	case $cgroup in
	"$root" | "$root"/*) ;;
	*) cgroup=$root/$cgroup ;;
	esac
	[ -r "$cgroup/cpu.stat" ] || fail 1 "--cgroup names no v2 cgroup; give a path below $root"
}

# elapsed, used and waited each print a running total in microseconds.
elapsed() {
	awk '{ printf "%.0f", $1 * 1e6 }' /proc/uptime
}

used() {
	if [ -n "$cgroup" ]; then
		sed -n 's/^usage_usec //p' "$cgroup/cpu.stat"
	else
		# user, nice, system, irq and softirq
		awk -v hz="$hz" '{ printf "%.0f", ($2 + $3 + $4 + $7 + $8) * 1e6 / hz; exit }' /proc/stat
	fi
}

waited() {
	if [ -n "$pressure" ]; then
		sed -n 's/^some .*total=//p' "$pressure_file"
	else
		echo 0
	fi
}

# Fails while the cgroup is gone, as it is when its service restarts.
read_counters() {
	time=$(elapsed) && use=$(used) && wait=$(waited)
} 2>/dev/null

# Runs a command in the background, because the shell delays traps unless it is in `wait`.
interruptible() {
	busy=yes status=0
	"$@" &
	wait $! || status=$?
	busy=
	return $status
}

# A capture that is under way is cut short, and written.
stop() {
	trap '' INT TERM
	[ -z "$busy" ] || kill "${!-}" 2>/dev/null || :
	wait
	exit 0
}

# Takes one reading, and leaves it in $reading.
is_over_threshold() {
	read_counters || time=
	time_before=$time use_before=$use wait_before=$wait
	interruptible sleep "$every"
	if [ -z "$time_before" ] || ! read_counters || [ "$use" -lt "$use_before" ]; then
		[ -z "$verbose" ] || say "no reading: the cgroup was removed"
		return 1
	fi

	cpu_now=$((100 * (use - use_before) / (time - time_before)))
	pressure_now=$((100 * (wait - wait_before) / (time - time_before)))
	reading="CPU $cpu_now%${pressure:+, pressure $pressure_now%}"
	[ -z "$verbose" ] || say "$reading"
	{ [ -n "$cpu" ] && [ $cpu_now -ge "$cpu" ]; } ||
		{ [ -n "$pressure" ] && [ $pressure_now -ge "$pressure" ]; }
}

cpu='' pressure='' cgroup='' verbose='' every=5 cool_down=300 duration=30s keep=20
while :; do
	case ${1-} in
	--cpu) need_number "$1" "${2-}" && cpu=$2 ;;
	--pressure) need_number "$1" "${2-}" && pressure=$2 ;;
	--every) need_number "$1" "${2-}" && every=$2 ;;
	--cool-down) need_number "$1" "${2-}" && cool_down=$2 ;;
	--keep) need_number "$1" "${2-}" && keep=$2 ;;
	--cgroup) cgroup=${2-} ;;
	--duration) duration=${2-} ;;
	--verbose) verbose=yes && shift && continue ;;
	-h | --help) usage && exit ;;
	-*) fail 2 "unknown option; see --help" ;;
	'') fail 2 "FOLDER is missing; see --help" ;;
	*) break ;;
	esac
	[ -n "${2-}" ] || fail 2 "$1 needs a value"
	shift 2
done
[ -n "$cpu$pressure" ] || fail 2 "no threshold; give --cpu or --pressure"
[ "${pressure:-0}" -le 100 ] || fail 2 "--pressure is a share of time, and at most 100"
folder=$1
shift

rotate=$(dirname "$(readlink -f "$0")")/stacktap-rotate.sh
hz=$(getconf CLK_TCK)
pressure_file=/proc/pressure/cpu
if [ -n "$cgroup" ]; then
	find_cgroup
	pressure_file=$cgroup/cpu.pressure
	set -- --cgroup "$cgroup" "$@"
fi
read_counters || fail 1 "the kernel does not report pressure; boot with psi=1, or use --cpu alone"

# Check now for anything that would make a capture fail, so that it does not during an incident.
[ -x "$rotate" ] || fail 1 "stacktap-rotate.sh is missing; install it beside this script"
# With STACKTAP=true and a huge --keep, the script only makes the folder. Status 75 means "busy".
made=$(STACKTAP=true "$rotate" --keep 999999 "$folder" 2>&1) || [ $? = 75 ] || fail 1 "${made#*: }"
[ -w "$folder" ] || fail 1 "FOLDER cannot be written; choose another"
trial=$("${STACKTAP:-stacktap}" record --duration "$duration" --duration 1ms --output /dev/null \
	"$@" 2>&1) || fail $? "$trial"

busy=
trap stop INT TERM
say "watching"
while :; do
	is_over_threshold || continue
	say "$reading: recording"
	interruptible "$rotate" --duration "$duration" --keep "$keep" "$folder" "$@" ||
		say "that capture failed"
	say "cooling down for ${cool_down}s"
	interruptible sleep "$cool_down"
done
