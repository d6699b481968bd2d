#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# The README's two commands, as a newcomer would run them. Arguments go to the second.
set -eu

# The profile is of the whole machine. It and its table go to /run, which ends with this script.
if ! (cd /run && /stacktap/scripts/quickstart.sh >quickstart.log 2>&1); then
	grep -v '^ *[0-9.]*% ' /run/quickstart.log >&2
	echo "quickstart.sh failed" >&2
	exit 1
fi
build/stacktap report --format folded /run/stacktap.pb.gz >/run/folded
test -s /run/folded
rm /run/stacktap.pb.gz /run/quickstart.log /run/folded
echo "quickstart.sh built stacktap, and wrote a profile with samples."

# This is what `make test` runs. Calling it directly keeps the quoting of the arguments.
exec scripts/test.sh "$@"
