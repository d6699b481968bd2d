#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Makes a Debian package of what is built, without root. mk/package.mk sets the environment.
# Usage: deb.sh PACKAGE
set -eu
umask 022
package=$1
source=$PWD/scripts/package/debian
maintainer="${DEBFULLNAME:-The stacktap project} <${DEBEMAIL:-stacktap@example.org}>"
case ${DEBEMAIL:-} in *'<'*) maintainer=$DEBEMAIL ;; esac

if ! command -v dpkg-shlibdeps >/dev/null; then
	echo "make deb needs dpkg-dev; run scripts/install-deps.sh package" >&2
	exit 1
fi
libdir=/usr/lib/$(dpkg-architecture --host-arch "$DEB_ARCH" --query DEB_HOST_MULTIARCH 2>/dev/null)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/stacktap
doc=$root/usr/share/doc/stacktap

stage() {
	$MAKE --silent --no-print-directory --assume-old=all install DESTDIR="$root" PREFIX=/usr \
		LIBDIR="$libdir" ZSHCOMPDIR=/usr/share/zsh/vendor-completions
	$STRIP --remove-section=.comment --strip-unneeded "$root/usr/bin/stacktap" "$root$libdir"/*.so.* \
		"$root$libdir"/stacktap/*.so
	$STRIP --remove-section=.comment --strip-debug -D "$root$libdir"/*.a
	find "$root/usr/share/man" -type f -exec gzip -9n {} +
}

write_docs() {
	cat "$doc/LICENSE" "$source/copyright" >"$doc/copyright"
	ln -sf copyright "$doc/LICENSE"
	gzip -9n >"$doc/changelog.gz" <<-END
		stacktap ($VERSION) unstable; urgency=medium

		  * Version $VERSION. The source's commits have the history.

		 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
	END
}

depends() (
	cd "$work"
	printf 'Source: stacktap\n\nPackage: stacktap\nArchitecture: any\n' >debian/control
	DEB_HOST_ARCH=$DEB_ARCH dpkg-shlibdeps -O "$root/usr/bin/stacktap" "$root$libdir"/*.so.* \
		"$root$libdir"/stacktap/*.so
)

# The libraries that are loaded on demand. Only x86-64 uses Zydis, whose package name has a version.
recommends() {
	printf 'libcurl3-gnutls | libcurl4, ca-certificates, libdebuginfod1, libmicrohttpd12'
	[ "$DEB_ARCH" != amd64 ] ||
		dpkg-query -W -f '${Depends}' libzydis-dev:amd64 | sed 's/.*\(libzydis[0-9.]*\) .*/, \1/'
}

write_control() {
	libraries=$(depends)
	optional=$(recommends)
	size=$(du -sk --apparent-size "$root" | cut -f 1)
	cat - "$source/control" >"$root/DEBIAN/control" <<-END
		Package: stacktap
		Version: $VERSION
		Architecture: $DEB_ARCH
		Maintainer: $maintainer
		Installed-Size: $size
		Depends: ${libraries#shlibs:Depends=}
		Recommends: $optional
	END
}

write_metadata() (
	cd "$root"
	install -D -m 755 -t DEBIAN "$source/postinst" "$source/prerm"
	find etc -type f -printf '/%p\n' >DEBIAN/conffiles
	find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums
	echo "libstacktap ${SONAME##*.} stacktap (>= $VERSION)" >DEBIAN/shlibs
	echo 'activate-noawait ldconfig' >DEBIAN/triggers
)

stage
write_docs
write_metadata
write_control
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
