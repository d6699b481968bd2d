#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Tries this checkout in a minimal Debian tree under FOLDER, which is kept for the next run.
# Usage: test.sh FOLDER 12 [PYTEST ARGUMENTS]    the README's two commands
#        test.sh FOLDER 13                       a -Werror build, the package and the static binary
set -eu
here=$(cd "$(dirname "$0")" && pwd)

case ${2:-} in
12) codename=bookworm ;;
13) codename=trixie ;;
*)
	echo "usage: $0 FOLDER 12|13 [PYTEST ARGUMENTS]" >&2
	exit 2
	;;
esac
if [ "$(id -u)" != 0 ]; then
	echo "Making a Debian tree needs root; use sudo" >&2
	exit 1
fi
tree=$(realpath -m "$1/$codename")
shift 2

if [ -d "$tree" ]; then
	echo "Using $tree again, with the packages that it has; remove it to start afresh."
else
	"$here/../install-deps.sh" fresh
	"$here/bootstrap.sh" "$codename" "$tree"
fi

rm -rf "$tree/stacktap"
mkdir "$tree/stacktap"
tar -C "$here/../.." --exclude=./build --exclude=./.git --exclude="$codename" -c . |
	tar -C "$tree/stacktap" --no-same-owner -x
exec "$here/enter.sh" "$tree" "scripts/fresh/in-$codename.sh" "$@"
