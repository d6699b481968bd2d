#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Unpacks Debian packages for the test guests. They come from the machine's own apt sources, through
# an apt state of our own, so nothing is installed and no architecture is added to dpkg.
#
#   fetch.sh FOLDER amd64|arm64 root        FOLDER/root: what a guest runs, and a cross build needs
#   fetch.sh FOLDER amd64|arm64 runtimes    FOLDER/runtimes: what `make test-runtimes` adds to that
#   fetch.sh FOLDER amd64|arm64 6.1|6.12    FOLDER/linux-VERSION: boot/vmlinuz, and some modules
#
# A result appears whole or not at all. Two runs must not share a FOLDER at one time.
set -eu
PATH=$PATH:/usr/sbin:/sbin

PROGRAMS='base-passwd bash binutils coreutils dash findutils grep kmod libc6-dbg mount python3
	python3-pytest sed util-linux'
LIBRARIES='libbpf1 libdw1 libjansson4 libmicrohttpd12 libncursesw6 libpcre2-8-0 libprotobuf-c1
	libseccomp2 libzydis4.0 libpython3.11'
RUNTIMES='openjdk-17-jdk-headless openjdk-17-jre-headless libstdc++6 nodejs libnode108 libbrotli1
	libc-ares2 libicu72 libnghttp2-14 libssl3 libuv1 node-acorn node-cjs-module-lexer node-undici
	php8.2-cli php8.2-opcache php8.2-xml libargon2-1 libedit2 libsodium23 libxml2 tzdata ruby ruby3.1 libruby3.1
	libgmp10 ruby-rubygems perl perl-base libperl5.36 perl-modules-5.36 erlang-base'
# Without what they depend on, which only a static link would use.
HEADERS='libbpf-dev libcurl4-gnutls-dev libdebuginfod-dev libdw-dev libelf-dev libiberty-dev
	libjansson-dev liblzma-dev libmicrohttpd-dev libncurses-dev libpcre2-dev libprotobuf-c-dev
	libseccomp-dev libxxhash-dev libzycore-dev libzydis-dev zlib1g-dev'

mkdir -p "$1"
top=$(realpath "$1") arch=$2 what=$3
state=$top/apt debs=$top/apt/archives tree=$top/partial

apt_get() {
	apt-get -qq -c "$state/apt.conf" "$@"
}

# The machine's hooks are about its own state: one empties its cache of packages.
start_apt() {
	rm -rf "$debs" "$tree"
	mkdir -p "$state/lists/partial" "$debs/partial" "$tree"
	[ -e "$state/status" ] || : >"$state/status"
	cat >"$state/apt.conf" <<-EOF
		#clear APT::Architectures;
		#clear APT::Update;
		#clear DPkg;
		#clear Acquire::IndexTargets::deb::DEP-11;
		APT { Architecture "$arch"; Architectures { "$arch"; }; Install-Recommends "false"; };
		APT::Sandbox::User "$(id -un)";
		Acquire { Languages "none"; Retries "3"; };
		Dir::State "$state" { status "$state/status"; lists "lists"; };
		Dir::Cache "$state" { archives "archives"; pkgcache "cache.bin"; srcpkgcache ""; };
		Dir::Log "$state";
	EOF
	if [ -z "$(find "$state" -name updated -mmin -30)" ]; then
		apt_get update
		touch "$state/updated"
	fi
	cd "$debs"
}

# unpack [TAR OPTIONS]
unpack() {
	for deb in "$debs"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -xp --keep-directory-symlink -C "$tree" "$@"
	done
}

# So that a linker on the host stays inside the tree.
make_links_relative() {
	find "$tree/usr/lib" -maxdepth 2 -name '*.so' -lname '/*' | while read -r link; do
		ln -sfr "$tree$(readlink "$link")" "$link"
	done
}

# shellcheck disable=SC2086 # the lists are meant to be split
fetch_root() {
	apt_get --download-only install $PROGRAMS $LIBRARIES
	[ "$arch" = "$(dpkg --print-architecture)" ] || apt_get download $HEADERS
	for folder in bin sbin lib lib64; do
		mkdir -p "$tree/usr/$folder"
		ln -s "usr/$folder" "$tree/$folder"
	done
	unpack --exclude=./usr/share/doc --exclude=./usr/share/locale --exclude=./usr/share/man \
		--exclude=gconv
	make_links_relative

	# What the packages' own scripts would do.
	cp "$tree/usr/share/base-passwd/passwd.master" "$tree/etc/passwd"
	cp "$tree/usr/share/base-passwd/group.master" "$tree/etc/group"
	(cd "$tree" && mkdir -p dev proc root run sys tmp var/tmp && chmod 1777 tmp var/tmp)
	/usr/bin/python3 -m compileall -qq -x 'lexers|/test/' -s "$tree" -p / "$tree"/usr/lib/python3*
	mv "$tree" "$top/root"
}

# shellcheck disable=SC2086 # the list is meant to be split
fetch_runtimes() {
	apt_get download $RUNTIMES
	unpack --exclude=./usr/share/doc --exclude=./usr/share/man --exclude=jmods --exclude=./lib
	ln -s php8.2 "$tree/usr/bin/php"
	mv "$tree" "$top/runtimes"
}

# The cloud flavour is a third of the size, and mounts an NVMe disk without an initramfs.
fetch_kernel() {
	series=$([ "$what" = 6.1 ] || echo "-$what")
	package=$(apt-cache -c "$state/apt.conf" depends "linux-image$series-cloud-$arch" |
		sed -n "s/.*Depends: \(linux-image-$what\..*\)/\1/p")
	if [ -z "$package" ]; then
		echo "$0: apt's sources have no Linux $what for $arch; those of Debian 12 do" >&2
		exit 1
	fi
	apt_get download "$package"
	unpack --exclude=./usr/share --exclude=kernel/net --exclude=kernel/drivers/net \
		--exclude=kernel/drivers/infiniband --exclude=kernel/drivers/scsi --exclude=kernel/fs/[!fo]*
	mv "$tree"/boot/vmlinuz-* "$tree/boot/vmlinuz"
	depmod -b "$tree" "${package#linux-image-}"
	mv "$tree" "$top/linux-$what"
}

start_apt
case $what in
root) fetch_root ;;
runtimes) fetch_runtimes ;;
*) fetch_kernel ;;
esac
rm -r "$debs"
