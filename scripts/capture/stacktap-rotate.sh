#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# One `stacktap record` into a folder of the latest few. See docs/operating.md.
set -eu

BUSY=75 # EX_TEMPFAIL
DIGITS4='[0-9][0-9][0-9][0-9]'

usage() {
	cat <<'END'
Usage: stacktap-rotate.sh [OPTIONS] FOLDER [RECORD OPTIONS]

Records FOLDER/record-TIME.pb.gz. Exits with 75 if another run is using FOLDER.

  --duration TIME   how long to record; default 30s
  --keep N          how many profiles to leave, this one included; default 100

Example: stacktap-rotate.sh --keep 96 /var/lib/stacktap-record --systemd-unit nginx
END
}

fail() {
	printf 'stacktap-rotate: %s\n' "$2" >&2
	exit "$1"
}

# prune COUNT: leaves the COUNT latest profiles, and every file that is not one of ours.
prune() {
	spared=$1
	# shellcheck disable=SC2086 # a pattern; its matches sort by time
	set -- "$folder"/record-$DIGITS4${DIGITS4}T${DIGITS4}[0-9][0-9]Z.pb.gz
	while [ $# -gt "$spared" ]; do
		rm -f -- "$1"
		shift
	done
}

duration=30s
keep=100
while :; do
	case ${1-} in
	--duration) duration=${2-} ;;
	--keep) keep=${2-} ;;
	-h | --help) usage && exit ;;
	-*) fail 2 "unknown option; see --help" ;;
	'') fail 2 "FOLDER is missing; see --help" ;;
	*) break ;;
	esac
	[ $# -ge 2 ] || fail 2 "$1 needs a value"
	shift 2
done
case $keep in
'' | 0* | *[!0-9]* | ???????*) fail 2 "--keep takes a number from 1 to 999999" ;;
esac
folder=$1
shift

stacktap=${STACKTAP:-stacktap}
command -v "$stacktap" >/dev/null || fail 1 "stacktap is not in PATH; set STACKTAP to its path"

# Whoever can open the folder can lock it, so a new one is private.
umask 077
mkdir -p -- "$folder"

# The lock passes to stacktap with the descriptor, and ends with it, however that ends.
exec 9<"$folder"
flock --nonblock 9 || fail $BUSY "another capture is using the folder; this one is skipped"

while file=$folder/record-$(date -u +%Y%m%dT%H%M%SZ).pb.gz && [ -e "$file" ]; do
	sleep 1
done

# Pruning comes first, so that it makes room on a full disk.
prune $((keep - 1))
exec "$stacktap" record --duration "$duration" --output "$file" "$@"
