#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Builds with newer compilers and libraries, installs the package, and has each result do some work.
set -eu

scripts/install-deps.sh package
make --silent -j"$(nproc)" WERROR=1 all static deb
export DEBIAN_FRONTEND=noninteractive
apt-get -qq install --reinstall --no-install-recommends ./build/stacktap_*.deb >/dev/null

cd /run
cc -D_GNU_SOURCE -O2 -g -o /var/tmp/twin /stacktap/tests/workloads/twin.c
for stacktap in /stacktap/build/stacktap-static stacktap; do
	$stacktap record --frequency 999 --output profile.folded -- /var/tmp/twin 0.3
	grep -q ';main;work;alpha_work;burn' profile.folded
done
stacktap trace --output calls.folded alpha_work -- /var/tmp/twin 0.01
grep -q 'alpha_work 1$' calls.folded
echo "The package and the static binary work."
