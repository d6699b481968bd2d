#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Installs whatever is missing, on Debian 12 or later.
# Usage: install-deps.sh [run] [test] [runtimes] [lint] [bench] [survey] [package] [fresh]
# It always installs what the build needs. Each argument adds:
#   run       debug symbols for the C library, and CA certificates for pushing
#   test      what make test needs, with the newest Python, JDK, Node.js, PHP, Ruby, .NET and
#             Erlang from conda-forge if there is micromamba
#   runtimes  the other versions of those, and Scala, for make test-runtimes
#   lint      the linters, with ruff from PyPI, and eslint, prettier and tsc from npm
#   bench     the profilers that make bench compares with
#   survey    the programs that make survey runs
#   package   what make deb, make image and make static need
#   fresh     what make test-fresh needs, and make test-fleet beside test
set -eu
cd "$(dirname "$0")/.."

RUFF_VERSION=0.17.8
PY_SPY_VERSION=0.4.1
# tests/support/pythons.py has the same versions.
LATEST_PYTHON=3.14
OTHER_PYTHONS='3.9 3.10 3.11 3.12 3.13 3.15 3.13t 3.14t'
# tests/support/jdks.py has these.
LATEST_JDK=25
OTHER_JDKS='8 11 17 21'
# tests/support/nodes.py has these.
LATEST_NODE=26
OTHER_NODES='18 20 22 24'
# tests/support/interpreters.py has these.
LATEST_INTERPRETERS='php/8.5 ruby/4.0'
OTHER_INTERPRETERS='php/8.1 ruby/3.2 ruby/3.3 ruby/3.4 perl/5.32 perl/5.44'
# tests/support/dotnets.py has these. The workloads are compiled for the oldest.
DOTNET_SDK=8
DOTNETS='8 10'
OTHER_DOTNETS=9
# tests/support/erlangs.py has these.
LATEST_ERLANG=29
OTHER_ERLANGS='26 27 28'
JARS='tools.profiler:async-profiler:4.1 org.apache.commons:commons-math3:3.6.1:jar:sources'
LATEST_GO=1.27
PAGE_TOOLS='eslint@9.39.1 @eslint/js@9.39.1 prettier@3.6.2 typescript@5.9.3'
PAGE_TOOLS="$PAGE_TOOLS @firefox-devtools/profiler-cli@0.10.0 speedscope@1.25.0"
POSTGRESQL=17

packages='make gcc pkgconf libc6-dev clang bpftool libbpf-dev libelf-dev libdw-dev zlib1g-dev
	libprotobuf-c-dev protobuf-c-compiler libxxhash-dev libiberty-dev libjansson-dev
	liblzma-dev libdebuginfod-dev libpcre2-dev libncurses-dev libcurl4-gnutls-dev
	libmicrohttpd-dev libseccomp-dev libzydis-dev'
needs_linters=
needs_promtool=
needs_py_spy=
pythons=
jdks=
nodes=
interpreters=
dotnets=
needs_servers=
needs_java=
needs_npm=
needs_latest_go=
wants_old_go=

for purpose; do
	case $purpose in
	run)
		packages="$packages libc6-dbg ca-certificates"
		;;
	test)
		packages="$packages libc6-dbg libcmocka-dev python3 python3-pytest sqlite3 binutils lld
			util-linux mount mold xz-utils debuginfod crun iproute2 llvm g++ dwz tmux python3-pytest-xdist
			python3-pytest-timeout python3-greenlet openssl procps strace libbz2-dev libpython3-dev libclang-rt-dev
			musl-tools libboost-context-dev libgmp-dev libturbojpeg0-dev libjemalloc2 systemtap-sdt-dev
			linux-perf firefox-esr"
		command -v chromium >/dev/null || packages="$packages chromium"
		command -v rustc >/dev/null || packages="$packages rustc"
		command -v go >/dev/null || packages="$packages golang-go"
		needs_npm=yes
		nodes="$nodes $LATEST_NODE"
		needs_java=yes
		jdks="$jdks $LATEST_JDK"
		packages="$packages php-cli php-xml php-mbstring php-twig libapache2-mod-php ruby ruby-sinatra
			puma gunicorn lua5.4 luajit pypy3"
		interpreters="$interpreters $LATEST_INTERPRETERS erlang/$LATEST_ERLANG"
		packages="$packages erlang-base erlang-dev erlang-src elixir"
		dotnets="$dotnets $DOTNETS"
		needs_servers=yes
		command -v systemd-analyze >/dev/null || packages="$packages systemd"
		packages="$packages dpkg-dev lintian man-db zsh bash-completion git umoci ca-certificates
			python3-yaml"
		wants_old_go=yes
		needs_promtool=yes
		pythons="$pythons $LATEST_PYTHON"
		needs_latest_go=yes
		packages="$packages qemu-system-x86 qemu-system-arm kmod e2fsprogs"
		if [ "$(uname -m)" = aarch64 ]; then
			packages="$packages gcc-arm-linux-gnueabihf gcc-x86-64-linux-gnu libc6-dev-amd64-cross"
		else
			packages="$packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
		fi
		;;
	runtimes)
		pythons="$pythons $OTHER_PYTHONS"
		jdks="$jdks $OTHER_JDKS"
		nodes="$nodes $OTHER_NODES"
		interpreters="$interpreters $OTHER_INTERPRETERS"
		for version in $OTHER_ERLANGS; do
			interpreters="$interpreters erlang/$version"
		done
		dotnets="$dotnets $OTHER_DOTNETS"
		packages="$packages scala"
		;;
	lint)
		packages="$packages clang-format clang-tidy shellcheck libcmocka-dev python3-venv
			libpython3-dev libclang-rt-dev systemtap-sdt-dev"
		needs_npm=yes
		needs_linters=yes
		needs_java=yes
		;;
	bench)
		packages="$packages libc6-dbg libbpf-tools linux-perf bpftrace python3 python3-pytest sqlite3 time
			binutils llvm g++ python3-venv php-cli ruby erlang-base heaptrack curl python3-grpcio xz-utils"
		dotnets="$dotnets $DOTNETS"
		needs_py_spy=yes
		needs_npm=yes
		needs_java=yes
		command -v go >/dev/null || packages="$packages golang-go"
		command -v chromium >/dev/null || packages="$packages chromium"
		command -v rustc >/dev/null || packages="$packages rustc"
		;;
	survey)
		packages="$packages python3 python3-pytest bzip2 xz-utils zstd lz4 brotli p7zip-full openssl gpg
			gnutls-bin bc pari-gp gmp-ecm ffmpeg libjpeg-turbo-progs webp flac lame opus-tools
			python3-numpy libopenblas0-pthread sqlite3 rocksdb-tools jq gawk age esbuild ripgrep b3sum
			ocaml-nox pandoc shellcheck"
		command -v rustc >/dev/null || packages="$packages rustc"
		;;
	package)
		packages="$packages dpkg-dev libbz2-dev umoci ca-certificates"
		;;
	fresh)
		packages="$packages debootstrap debian-archive-keyring util-linux mount"
		;;
	*)
		echo "usage: $0 [run] [test] [runtimes] [lint] [bench] [survey] [package] [fresh]" >&2
		exit 2
		;;
	esac
done

if [ -n "$needs_npm" ]; then
	command -v npm >/dev/null || packages="$packages nodejs npm"
fi
if [ -n "$needs_java" ]; then
	ls /usr/lib/jvm/java-*-openjdk-*/bin/javac >/dev/null 2>&1 ||
		packages="$packages default-jdk-headless"
	command -v mvn >/dev/null || packages="$packages maven"
fi

if ! command -v dpkg-query >/dev/null; then
	# shellcheck disable=SC2086 # the list is meant to be split
	echo "This is not Debian, so nothing is installed. You need the likes of:" $packages >&2
	exit 0
fi

# Go's tables changed in 1.20, and only Debian 12 has a Go from before that.
if [ -n "$wants_old_go" ] && { grep -qx VERSION_CODENAME=bookworm /etc/os-release ||
	apt-cache show golang-1.19-go >/dev/null 2>&1; }; then
	packages="$packages golang-1.19-go"
fi

missing=
for package in $packages; do
	dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
		missing="$missing $package"
done

if [ -n "$missing" ]; then
	if [ "$(id -u)" != 0 ]; then
		echo "Run this with sudo, to install:$missing" >&2
		exit 1
	fi
	echo "Installing:$missing" >&2
	apt-get -qq update
	# With its units, erlang-base would start a name server that listens on every address.
	# shellcheck disable=SC2086 # the list is meant to be split
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install \
		-o 'DPkg::Options::=--path-exclude=*/systemd/system/epmd.*' \
		--no-install-recommends $missing >/dev/null
fi

# Debian 12 has no ruff.
if [ -n "$needs_linters" ] &&
	[ "$(build/tools/bin/ruff --version 2>/dev/null)" != "ruff $RUFF_VERSION" ]; then
	/usr/bin/python3 -m venv build/tools
	build/tools/bin/pip install --quiet "ruff==$RUFF_VERSION"
fi

if [ -n "$needs_py_spy" ] && [ ! -x build/tools/bin/py-spy ]; then
	/usr/bin/python3 -m venv build/tools
	build/tools/bin/pip install --quiet "py-spy==$PY_SPY_VERSION"
fi

# Debian 12's eslint and TypeScript are too old for the flame graph's page. The tests of
# Node.js also have the second check the first, as real work.
if [ -n "$needs_npm" ] && [ "$(cat build/node/installed 2>/dev/null)" != "$PAGE_TOOLS" ]; then
	mkdir -p build/node
	# shellcheck disable=SC2086 # the list is meant to be split
	npm install --prefix build/node --save-exact --ignore-scripts --no-audit --no-fund \
		--no-update-notifier --loglevel error $PAGE_TOOLS >/dev/null
	echo "$PAGE_TOOLS" >build/node/installed
fi

# unpack PACKAGE PATH NAME: takes one program out of a package, as build/unpacked/NAME.
unpack() (
	[ ! -x "build/unpacked/$3" ] || exit 0
	mkdir -p build/unpacked
	cd build/unpacked
	fetch="apt-get -qq -o APT::Sandbox::User=root download $1"
	$fetch 2>/dev/null || { apt-get -qq update && $fetch; }
	dpkg-deb --fsys-tarfile "$1"_*.deb | tar -xO ".$2" >partial
	chmod +x partial
	mv partial "$3"
	rm "$1"_*.deb
)

# Debian 12 has promtool only in the package of the server, which installing would start.
if [ -n "$needs_promtool" ]; then
	if grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
		unpack prometheus /usr/bin/promtool promtool
	else
		unpack promtool /usr/bin/promtool promtool
	fi
fi

# Installing these would start them too.
if [ -n "$needs_servers" ]; then
	php=$(/usr/bin/php -nr 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')
	unpack "php$php-fpm" "/usr/sbin/php-fpm$php" php-fpm
	unpack nginx /usr/sbin/nginx nginx
fi

# from_conda PACKAGE VERSION FOLDER [OPTION]
from_conda() {
	if command -v micromamba >/dev/null && [ ! -e "$3/installed" ]; then
		rm -rf "$3"
		micromamba create --quiet --yes --no-pyc ${4:+"$4"} --channel conda-forge \
			--prefix "$PWD/$3" "$1=$2" >/dev/null
		touch "$3/installed"
	fi
}

# Debian has only one version of each. The tests use no part of Python or Java that needs a library.
for version in $pythons; do
	# A free-threaded Python has the same version, and a build whose name ends in t.
	from_conda python "$(echo "$version" | sed 's/t$/.*=*t/')" "build/python/$version" --no-deps
done
for version in $jdks; do
	ls /usr/lib/jvm/temurin-"$version"-*/bin/javac >/dev/null 2>&1 ||
		from_conda openjdk "$version" "build/jdk/$version" --no-deps
done
for version in $nodes; do
	from_conda nodejs "$version" "build/nodejs/$version"
done
for each in $interpreters; do
	from_conda "${each%/*}" "${each#*/}" "build/$each"
done

[ -z "$needs_servers" ] || ls /usr/lib/postgresql/*/bin/pgbench >/dev/null 2>&1 ||
	from_conda postgresql "$POSTGRESQL" build/postgresql

for version in $dotnets; do
	from_conda dotnet-runtime "$version" "build/dotnet/$version" --no-deps
done
[ -z "$dotnets" ] || from_conda dotnet-sdk "$DOTNET_SDK" build/dotnet/sdk

# The peer that Java profiles are compared with, and a source tree for javac to work on.
if [ -n "$needs_java" ] && [ "$(cat build/jars/installed 2>/dev/null)" != "$JARS" ]; then
	for jar in $JARS; do
		mvn --quiet --batch-mode dependency:copy -Dartifact="$jar" -Dmdep.stripVersion \
			-DoutputDirectory=build/jars >/dev/null
	done
	echo "$JARS" >build/jars/installed
fi

# Go publishes each of its releases as a module. A module's files are not executable, hence chmod.
if [ -n "$needs_latest_go" ] && [ ! -x "build/go/$LATEST_GO/bin/go" ]; then
	module=golang.org/toolchain@v0.0.1-go$LATEST_GO.0.linux-$(go env GOHOSTARCH)
	rm -rf build/go
	GOMODCACHE=$PWD/build/go/download go mod download -modcacherw "$module"
	chmod -R +x "build/go/download/$module/bin" "build/go/download/$module/pkg/tool"
	mv "build/go/download/$module" "build/go/$LATEST_GO"
	rm -rf build/go/download
fi

# Under sudo, give build/ back to the user, who could otherwise not build in their own checkout.
if [ "$(id -u)" = 0 ] && [ -d build ] && [ "$(stat -c %u .)" = "${SUDO_UID:-}" ]; then
	chown -R "$SUDO_UID:${SUDO_GID:-0}" build
fi
