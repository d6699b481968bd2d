#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Installs what is missing, builds, and profiles this machine for five seconds.
# Arguments go to `stacktap record`.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)

if [ "$(id -u)" != 0 ]; then
	echo "Profiling needs root: sudo $0" >&2
	exit 1
fi
"$root/scripts/install-deps.sh" run
"$root/scripts/build.sh" >/dev/null
exec "$root/build/stacktap" record --frequency 999 --duration 5s "$@"
