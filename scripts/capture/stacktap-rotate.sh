#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Runs `stacktap record` once, into a folder that keeps the latest profiles. See docs/operating.md.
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

is_trusted() {
	[ "$1" = 0 ] || [ "$1" = "$me" ] || { [ "$me" = 0 ] && [ "$1" = "${SUDO_UID-}" ]; }
}

# has_mode BITS: whether the working directory has any of them.
has_mode() {
	[ $((0$(stat -c %a .) & $1)) != 0 ]
}

# Refuses a symbolic link that another user could have made. A shell cannot pin the link while it
# checks, but a link that passes is also one that no other user can replace.
check_link() {
	if ! is_trusted "$(stat -c %u -- "$1")" || ! is_trusted "$(stat -c %u .)" ||
		{ has_mode 02 && ! has_mode 01000; } ||
		{ has_mode 022 && [ "$(stat -c %h -- "$1")" != 1 ]; }; then
		fail 1 "FOLDER leads through what may be another user's symbolic link; choose another"
	fi
}

# enter PATH: like mkdir -p and cd, but checks each symbolic link on the way as stacktap does.
enter() {
	rest=$1/ links=0
	while [ -n "$rest" ]; do
		case $rest in /*) cd / ;; esac
		name=${rest%%/*} rest=${rest#*/} parent=${PWD%/}
		while [ "$rest" != "${rest#/}" ]; do rest=${rest#/}; done
		if [ -L "./$name" ]; then
			check_link "./$name"
			[ $((links += 1)) -le 40 ] || fail 1 "FOLDER has a loop of links; choose another"
			rest=$(readlink "./$name")/$rest
			continue
		fi
		mkdir "./$name" 2>/dev/null || :
		cd -P "./$name" 2>/dev/null || fail 1 "FOLDER cannot be made or entered; choose another"
		case $name in
		'' | . | ..) ;;
		*) [ "$PWD" = "$parent/$name" ] || fail 1 "FOLDER changed while it was opened" ;;
		esac
	done
}

# Prints the profiles here, and the checkpoints of killed runs. It leaves out any file that another
# user could have planted.
list_profiles() {
	is_shared=
	! has_mode 02 || is_shared=yes
	profile="record-$DIGITS4${DIGITS4}T${DIGITS4}[0-9][0-9]Z.pb.gz"
	for name in $profile $profile.partial; do
		[ -f "$name" ] || continue
		[ -z "$is_shared" ] || is_trusted "$(stat -c %u "$name")" || continue
		echo "$name"
	done
}

# Sorts names by when their files were written. One that is dated in the future was written under a
# wrong clock, and goes first, or it would outlive every new one. A minute allows for a file server.
sort_by_writing() {
	LC_ALL=C xargs -r stat -c '%.9Y %n' |
		awk -v limit=$(($(date +%s) + 60)) '{ print (int($1) <= limit), $0 }' |
		LC_ALL=C sort -k 1,1n -k 2,2n -k 3 | cut -d ' ' -f 3
}

# prune COUNT: leaves the COUNT latest profiles, and every file that is not one of ours.
prune() {
	list_profiles | sort_by_writing | head -n "-$1" | xargs rm -f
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

# Catch a misplaced --keep now. record would refuse it too, but only after we had deleted old
# profiles down to the default count.
for word; do
	case $word in
	--) break ;;
	--keep | --keep=*) fail 2 "--keep must come before FOLDER" ;;
	esac
done

stacktap=${STACKTAP:-stacktap}
command -v "$stacktap" >/dev/null || fail 1 "stacktap is not in PATH; set STACKTAP to its path"

# Whoever can open the folder can lock it, so a new one is private.
umask 077
me=$(id -u)
start=$PWD
if [ -r . ]; then
	exec 8<.
	start=/proc/self/fd/8
fi
case $folder in /*) ;; *) cd -P . ;; esac
enter "$folder"

# stacktap inherits the descriptor, so the lock is released when stacktap exits or is killed.
exec 9<.
flock --nonblock 9 || fail $BUSY "another capture is using the folder; this one is skipped"

while file=record-$(date -u +%Y%m%dT%H%M%SZ).pb.gz && [ -e "$file" ]; do
	sleep 1
done

# Pruning comes first, so that it makes room on a full disk.
prune $((keep - 1))
cd -P "$start" 2>/dev/null || cd /
exec "$stacktap" record --duration "$duration" --output "$folder/$file" "$@" 8<&-
