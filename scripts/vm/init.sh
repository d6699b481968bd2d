#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Process 1 of a test guest. It becomes the parent of pytest, which tests/vm/inside.py steers.
# Its arguments, from the kernel's command line, are the files to take tests from.
set -eu
[ $$ = 1 ] || exit 1

export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
# A kernel with CONFIG_DEVTMPFS_MOUNT has done this itself.
[ -c /dev/null ] || mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
# A kernel from EXTRA_KERNELS comes without modules.
[ ! -d "/usr/lib/modules/$(uname -r)" ] || modprobe -a virtio_pci virtio_console

cd /stacktap/tests
python3 -B -m pytest -p vm.inside --quiet --color=no "$@"
