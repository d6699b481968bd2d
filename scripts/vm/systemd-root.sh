#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Makes the root of the guest that boots systemd: Debian 12, with all that stacktap's package
# depends on or recommends, a container runtime, and the language runtimes. Needs root.
# Usage: systemd-root.sh TREE
set -eu
tree=$1

packages='systemd-sysv dbus kmod procps python3-pytest python3-yaml crun umoci
	libbpf1 libdw1 libjansson4 libncursesw6 libpcre2-8-0 libprotobuf-c1 libseccomp2
	libcurl3-gnutls ca-certificates libdebuginfod1 libmicrohttpd12 libzydis4.0
	openjdk-17-jdk-headless nodejs php-cli ruby perl erlang-base'

rm -rf "$tree.unfinished"
"$(dirname "$0")/../fresh/bootstrap.sh" bookworm "$tree.unfinished"
# shellcheck disable=SC2016,SC2086 # the inner shell expands its own, and the list is to be split
DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork chroot "$tree.unfinished" sh -ec '
	mount -t proc proc /proc
	apt-get -qq update
	apt-get -qq install --no-install-recommends "$@" >/dev/null
	apt-get clean
	systemctl --quiet disable epmd.service epmd.socket' - $packages
rm "$tree.unfinished/usr/sbin/policy-rc.d"
mv "$tree.unfinished" "$tree"
