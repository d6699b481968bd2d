#!/bin/sh
# Runs clang-tidy without its count of the warnings that it has hidden in system headers.
# Usage: tidy.sh FILE... -- FLAG...
set -u

output=$(clang-tidy --quiet "$@" -Xclang -analyzer-config -Xclang max-nodes="${TIDY_NODES:-225000}" 2>&1)
status=$?
printf '%s' "$output" | grep -v 'warnings\? generated\.$'
exit $status
