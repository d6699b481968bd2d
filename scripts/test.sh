#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Installs what is missing, builds, and runs all tests. Without root, the live ones are skipped.
# Arguments go to pytest, with paths from tests/: scripts/test.sh live -k recursion
# With LINT=1, `make lint` runs beside the tests, and its failure counts as a test's.
set -eu
cd "$(dirname "$0")/.."

case " $* " in *' -m'*)
	echo "test.sh uses -m itself; choose tests with -k" >&2
	exit 2
	;;
esac

PATH=$PATH:/usr/sbin:/sbin
scripts/install-deps.sh test
scripts/build.sh all sanitized unit-tests fuzzer >/dev/null
# The guests' kernels are Debian 12's.
! grep -qx VERSION_CODENAME=bookworm /etc/os-release || scripts/build.sh guests >/dev/null
cd tests

tally=$(mktemp)
findings=$(mktemp)
trap 'rm -f "$tally" "$findings"' EXIT
NO_TESTS=5
status=$NO_TESTS

# One pass may find no tests, but not both.
pass() {
	result=0
	/usr/bin/python3 -B -m pytest --quiet --tally="$tally" "$@" || result=$?
	case $status in
	"$NO_TESTS") status=$result ;;
	0) [ "$result" = "$NO_TESTS" ] || status=$result ;;
	esac
}

# It gets only the CPU time that the tests leave. Ctrl-C would not reach a background job by itself.
start_lint() {
	env --default-signal=INT chrt --idle 0 ../scripts/build.sh --silent --keep-going lint \
		>"$findings" 2>&1 &
}

finish_lint() {
	if ! wait $!; then
		cat "$findings"
		echo 'FAILED make lint'
		echo 0 1 0 >>"$tally"
		status=1
	fi
}

[ -z "${LINT:-}" ] || start_lint
pass -n 2 --dist loadgroup -m 'not alone' "$@"
[ -z "${LINT:-}" ] || finish_lint
pass "$@" -n 0 -m alone
awk '{ passed += $1; failed += $2; skipped += $3 } END {
	printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : "" }' "$tally"
exit "$status"
