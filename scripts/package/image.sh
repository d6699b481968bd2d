#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Makes an OCI image of what is built, without root or a daemon. It holds the program, this
# machine's copies of the libraries that it links or loads, their licences, and CA certificates.
# mk/package.mk sets the environment.
# Usage: image.sh PROGRAM ARCHIVE
set -eu
umask 022
program=$1 archive=$2
certificates=/etc/ssl/certs/ca-certificates.crt

if ! command -v umoci >/dev/null || [ ! -e $certificates ]; then
	echo "make image needs umoci and CA certificates; run scripts/install-deps.sh package" >&2
	exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root image=$work/layout:$VERSION
created=$(date -u -Iseconds -d "@$SOURCE_DATE_EPOCH")

# The libraries that are loaded on demand, by the names that the dynamic linker knows them by.
optional() {
	for name in curl-gnutls microhttpd debuginfod Zydis; do
		library=$($CC -print-file-name="lib$name.so")
		echo "$(dirname "$(realpath "$library")")/$(objdump -p "$library" | sed -n 's/ *SONAME *//p')"
	done
}

# Debian may know a library by its path under either /lib or /usr/lib.
add_library() {
	install -D -m 755 "$1" "$root$1"
	owner=$(dpkg-query -S "*/$(basename "$(realpath "$1")")" | sed -n '1s/:.*//p')
	install -D -m 644 -t "$root/usr/share/doc/$owner" "/usr/share/doc/$owner/copyright"
}

stage() {
	mkdir -p "$root/usr/bin" "$root/usr/lib" "$root/usr/lib64" "$root/etc"
	ln -s usr/lib usr/lib64 "$root"
	$STRIP --strip-unneeded -o "$root/usr/bin/stacktap" "$program"
	loaded=$(optional)
	# shellcheck disable=SC2086 # the list is meant to be split
	for library in $loaded $(ldd "$program" $loaded | grep -o '/[^ ]* (' | tr -d '(' | sort -u); do
		add_library "$library"
	done
	install -D -m 644 $certificates "$root$certificates"
	install -D -m 644 -t "$root/usr/share/doc/stacktap" LICENSE scripts/package/debian/copyright
	cp -RL /usr/share/common-licenses "$root/usr/share"
	echo 'root:x:0:0:root:/:/sbin/nologin' >"$root/etc/passwd"
	find "$root" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
}

stage
umoci init --layout "$work/layout"
umoci new --image "$image"
umoci insert --rootless --image "$image" --history.created_by 'make image' \
	--history.created "$created" "$root" /
umoci config --no-history --image "$image" --config.entrypoint /usr/bin/stacktap \
	--config.env PATH=/usr/bin --config.label "org.opencontainers.image.version=$VERSION" \
	--created "$created"
umoci gc --layout "$work/layout"
chmod -R a+rX "$work/layout"
tar -cf "$archive" -C "$work/layout" --owner=0 --group=0 oci-layout index.json blobs
