#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# `make test`: installs what is missing, builds, and runs the tests. Without root, the live tests
# are skipped.
# Arguments go to pytest, with paths from tests/: scripts/test.sh live -k recursion
# With LINT=1, `make lint` runs beside the tests, and its failure counts as one failed test.
# With OTHER_VERSIONS=1, only the tests of `make test-runtimes` run. Otherwise they are left out.
set -eu
cd "$(dirname "$0")/.."

case " $* " in *' -m'*)
	echo "test.sh uses -m itself; choose tests with -k" >&2
	exit 2
	;;
esac

PATH=$PATH:/usr/sbin:/sbin
if [ -n "${OTHER_VERSIONS:-}" ]; then
	chosen=other_version
	scripts/install-deps.sh test runtimes
	scripts/build.sh all sanitized unit-tests >/dev/null
	guests=runtime-guests
else
	chosen='not other_version'
	scripts/install-deps.sh test
	scripts/build.sh all sanitized unit-tests fuzzer >/dev/null
	guests=guests
fi

# The guests' kernels come from Debian 12's apt sources. Elsewhere their tests are skipped.
! grep -qx VERSION_CODENAME=bookworm /etc/os-release || scripts/build.sh "$guests" >/dev/null
cd tests

tally=$(mktemp)
findings=$(mktemp)
trap 'rm -f "$tally" "$findings"' EXIT
NO_TESTS=5
status=$NO_TESTS

# Runs pytest once. It is no failure if one of the two passes finds no tests, but it is if both do.
pass() {
	result=0
	/usr/bin/python3 -B -m pytest --quiet --tally="$tally" "$@" || result=$?
	case $status in
	"$NO_TESTS") status=$result ;;
	0) [ "$result" = "$NO_TESTS" ] || status=$result ;;
	esac
}

# Lint runs at idle priority, so that it does not slow the tests. A background job ignores SIGINT,
# so env restores that signal for Ctrl-C.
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
pass -n 2 --dist loadgroup -m "$chosen and not alone" "$@"
[ -z "${LINT:-}" ] || finish_lint
pass "$@" -n 0 -m "$chosen and alone"
awk '{ passed += $1; failed += $2; skipped += $3 } END {
	printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : "" }' "$tally"
exit "$status"
