#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Runs make as the user behind sudo, if the checkout is theirs, so that they can rebuild later.
set -eu
cd "$(dirname "$0")/.."

set -- make --no-print-directory -j"$(nproc)" "$@"
if [ "$(id -u)" = 0 ] && [ "${SUDO_UID:-0}" != 0 ] && [ "$(stat -c %u .)" = "$SUDO_UID" ]; then
	[ ! -d build ] || chown -R "$SUDO_UID:${SUDO_GID:-0}" build
	set -- setpriv --reuid "$SUDO_UID" --regid "${SUDO_GID:-0}" --init-groups "$@"
fi
exec "$@"
