#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Runs a command in /stacktap of a Debian tree, with a plain environment. Needs root.
# Usage: enter.sh TREE COMMAND...
set -eu
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

if [ "$1" != --unshared ]; then
	exec unshare --mount --propagation private "$0" --unshared "$@"
fi
tree=$(realpath "$2")
shift 2

mount --bind "$tree" "$tree"
cd "$tree"
mount -t proc proc proc
mount --rbind /sys sys
mount --rbind /dev dev
mount -t tmpfs -o mode=755 run run

# Use pivot_root, since chroot forbids new user namespaces and makes /proc show different paths.
pivot_root . mnt
umount --lazy /mnt
cd /stacktap
exec env -i PATH="$PATH" HOME=/root TERM="${TERM:-dumb}" ${http_proxy:+"http_proxy=$http_proxy"} \
	${https_proxy:+"https_proxy=$https_proxy"} "$@"
