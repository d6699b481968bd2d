#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Runs clang-tidy without its count of the warnings that it has hidden in system headers.
# Usage: tidy.sh FILE... -- FLAG...
set -u

# The analyzer's steps for each function. It tries unvisited code first, so that its own limit of
# 225000 mostly goes round the same loops again, and takes three times as long.
nodes=${TIDY_NODES:-50000}

output=$(clang-tidy --quiet "$@" -Xclang -analyzer-config -Xclang max-nodes="$nodes" 2>&1)
status=$?
printf '%s' "$output" | grep -v 'warnings\? generated\.$'
exit $status
