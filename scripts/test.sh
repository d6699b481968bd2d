#!/bin/sh
# Installs what is missing, builds, and runs all tests. Without root, the live ones are skipped.
# Arguments go to pytest: scripts/test.sh -k recursion
set -eu
cd "$(dirname "$0")/.."

PATH=$PATH:/usr/sbin:/sbin
scripts/install-deps.sh test
scripts/build.sh all unit-tests >/dev/null
scripts/build.sh BUILD=build/sanitize SANITIZE=1 unit-tests >/dev/null
cd tests
exec /usr/bin/python3 -B -m pytest --quiet "$@"
