#!/bin/sh
# Installs what is missing, builds, and runs all tests. Without root, the live ones are skipped.
# Arguments go to pytest: scripts/test.sh -k recursion
set -eu
cd "$(dirname "$0")/.."

PATH=$PATH:/usr/sbin:/sbin
scripts/install-deps.sh test
scripts/build.sh all unit-tests >/dev/null
scripts/build.sh BUILD=build/sanitize SANITIZE=1 all unit-tests >/dev/null
cd tests

tally=$(mktemp)
trap 'rm -f "$tally"' EXIT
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

pass -n 2 -m 'not alone' "$@"
pass "$@" -n 0 -m alone
awk '{ passed += $1; failed += $2; skipped += $3 } END {
	printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : "" }' "$tally"
exit "$status"
