#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Fails if a folder includes a header from one that is not below it. See docs/architecture.md.
set -eu
cd "$(dirname "$0")/.."

status=0

# check FOLDER [FOLDERS IT MAY INCLUDE...]
check() {
	allowed=$(printf '|%s' "$@")
	if grep -rnE '^#include "[a-z]+/' "$1" | grep -vE "#include \"(${allowed#|})/"; then
		status=1
	fi
}

check base
check bpf vmlinux
check vmlinux bpf
check symbolize base
check user/client base bpf
check user/profile base
check user/process base bpf
check user/unwind base bpf
check user/runtime base bpf symbolize user/process user/profile user/unwind
check user/capture base bpf symbolize user/process user/profile user/runtime user/unwind
check user/report base symbolize user/profile
check user/view base user/profile
check user/trace base bpf symbolize user/capture user/process user/profile user/unwind
check user/agent base bpf user/capture user/process user/profile user/view
check user/cmd base bpf symbolize 'user/[a-z]+'
exit $status
