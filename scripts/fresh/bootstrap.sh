#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Makes a minimal Debian tree, from the mirror that this machine's apt uses. Needs root.
# Usage: bootstrap.sh CODENAME TREE
set -eu
codename=$1 tree=$2
PATH=$PATH:/usr/sbin:/sbin

fail() {
	echo "$0: $1" >&2
	exit 1
}

[ ! -e "$tree" ] || fail "$tree exists; remove it first"
command -v debootstrap >/dev/null || fail "debootstrap is missing; run scripts/install-deps.sh fresh"

# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
[ -n "$mirror" ] || fail "apt knows of no Debian mirror; run apt-get update"
eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
export http_proxy https_proxy

# The tree has a temporary name until it is complete. debootstrap's mounts end when it does.
rm -rf "$tree.partial"
# The parent folder is private, because the tree's setuid programs get no security updates.
(umask 077 && mkdir -p "$(dirname "$tree")")
mkdir -m 755 "$tree.partial"
unshare --mount debootstrap --variant=minbase "$codename" "$tree.partial" "$mirror" >/dev/null ||
	fail "debootstrap failed; see $tree.partial/debootstrap/debootstrap.log"

printf '#!/bin/sh\nexit 101\n' >"$tree.partial/usr/sbin/policy-rc.d"
chmod +x "$tree.partial/usr/sbin/policy-rc.d"
echo force-unsafe-io >"$tree.partial/etc/dpkg/dpkg.cfg.d/throwaway"

# Copy apt's proxy settings, so that apt in the tree can reach the mirror too.
apt-config dump --no-empty Acquire::http Acquire::https Acquire::Check-Date \
	Acquire::Check-Valid-Until >"$tree.partial/etc/apt/apt.conf.d/outside"
cp /etc/hosts "$tree.partial/etc/"
mv "$tree.partial" "$tree"
