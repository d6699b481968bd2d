#!/bin/sh
# Runs clang-tidy without its count of the warnings that it has hidden in system headers.
set -u

output=$(clang-tidy --quiet "$@" 2>&1)
status=$?
printf '%s' "$output" | grep -v 'warnings\? generated\.$'
exit $status
