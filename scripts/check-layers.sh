#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Checks that includes run one way. It fails if a file includes a header from a folder that the list
# below does not allow, if a folder of C files is missing from that list, or if modules include each
# other in a circle. docs/architecture.md describes the layers.
set -eu
cd "$(dirname "$0")/.."

status=0
listed=

# check FOLDER [FOLDERS IT MAY INCLUDE...]
# Each is a regular expression. A folder may always include its own headers.
check() {
	pattern=$1
	shift
	listed="$listed|$pattern"
	for folder in $(echo "$folders" | grep -xE "$pattern"); do
		allowed=$(printf '|%s' "$folder" "$@")
		if grep -HnE '^#include "[a-z0-9]+/' "$folder"/*.[ch] |
			grep -vE "#include \"(${allowed#|})/[^/]+\""; then
			status=1
		fi
	done
}

folders=$(find base bpf symbolize user vmlinux -name '*.[ch]' -printf '%h\n' | sort -u)

check base
check base/os base
check base/elf base base/os
base='base(/os|/elf)?'

check bpf/shared
check vmlinux bpf/shared
check bpf/lib vmlinux bpf/shared
bpf='vmlinux|bpf/(shared|lib)'
check bpf/trace "$bpf"
check bpf/core "$bpf"
bpf="$bpf|bpf/core"
check 'bpf/(labels|usdt|runtime)' "$bpf"
check 'bpf/runtime/[a-z0-9]+' "$bpf" bpf/runtime
check bpf/sample "$bpf" bpf/labels
check bpf/sched "$bpf" 'bpf/(labels|sample)'
check bpf/heap "$bpf" 'bpf/(sample|sched)'
check bpf "$bpf" 'bpf/(heap|sample|sched|usdt)'

check symbolize "$base"
check 'user/(client|preload)' base bpf/shared
check user/profile "$base"
check user/profile/format "$base" user/profile
profile='user/profile(/format)?'
check user/history "$base" "$profile"
profile="$profile|user/history"
check user/view "$base" "$profile"
check user/report "$base" "$profile" symbolize
check 'user/(decode|kernel)' "$base" bpf/shared
check user/unwind "$base" bpf/shared user/decode
check user/process "$base" bpf/shared symbolize

lower="$base|$profile|bpf/shared|symbolize|user/(decode|process|unwind)"
check user/runtime "$lower"
check 'user/(labels|runtime/[a-z0-9]+)' "$lower" user/runtime 'bpf/runtime/[a-z0-9]+'

lower="$lower|bpf|user/(kernel|labels|runtime)"
for part in config target collect naming unwinding usdt source; do
	check "user/capture/$part" "$lower"
	lower="$lower|user/capture/$part"
done
check user/trace "$lower" bpf/trace
check user/capture/heap "$lower" user/trace
lower="$lower|user/capture/heap"
for part in capture session control agent/push agent/http agent; do
	check "user/$part" "$lower" 'user/(report|view)'
	lower="$lower|user/$part"
done
check user/cmd "$lower" 'user/(report|trace|view)'

if echo "$folders" | grep -vxE "${listed#|}" | sed "s|$|: this folder is missing from $0|" | grep .; then
	status=1
fi

# A module is NAME.h together with NAME.c. tsort prints the members of each circle that it finds.
if ! grep -roE --include='*.[ch]' '^#include "[^"]+"' base bpf symbolize user vmlinux |
	sed -E 's/\.[ch]:#include "/ /; s/\.h"$//' | tsort >/dev/null; then
	echo "Those modules include each other in a circle. See Lint in docs/development.md." >&2
	status=1
fi
exit $status
