#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Runs clang-tidy without its count of the warnings that it has hidden in system headers.
# Usage: tidy.sh FILE... -- FLAG...
set -u

# How many steps clang's analyzer may take in each function. It explores unvisited code first, so
# its default of 225000 mostly repeats the same loops, and takes three times as long.
nodes=${TIDY_NODES:-50000}

output=$(clang-tidy --quiet "$@" -Xclang -analyzer-config -Xclang max-nodes="$nodes" 2>&1)
status=$?
printf '%s' "$output" | grep -v 'warnings\? generated\.$'
exit $status
