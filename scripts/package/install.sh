#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Installs or uninstalls everything except the library. Both actions use one list of files.
# Usage: install.sh install|uninstall    mk/install.mk puts the settings in the environment.
# Nothing is written to the checkout, so that sudo leaves no files of root's there.
set -eu
action=$1

commands=$(sed -n 's/^int \([a-z]*\)_main(.*/\1/p' user/cmd/commands.h)
calls=$(sed -n 's/^int \(stacktap_[a-z_]*\)(.*/\1/p' user/client/stacktap.h)
config=$SYSCONFDIR/stacktap/agent.conf

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "$1" >&2
	exit 1
}

# put MODE PATH COMMAND...: the file at PATH is what COMMAND prints.
put() {
	mode=$1 path=$DESTDIR$2
	shift 2
	if [ "$action" = install ]; then
		"$@" >"$work/file"
		install -D -T -m "$mode" "$work/file" "$path"
	else
		rm -f "$path"
	fi
}

# Flags are listed only in the program. The manual pages and the completion come from its --help.
read_help() {
	for command in '' $commands; do
		# shellcheck disable=SC2086 # it may be an emulator and its arguments
		$RUN_STACKTAP $command --help || fail "The manual pages are made from --help, and \
$RUN_STACKTAP does not run here. In a cross build, set RUN_STACKTAP to a native build of this version."
	done >"$work/help"
}

from_help() {
	writer=$1
	shift
	awk -f scripts/manual/help.awk -f "scripts/manual/$writer.awk" "$@"
}

# Escapes text for sed to put in a manual page, where a plain - would print as a hyphen.
in_roff() {
	echo "$1" | sed 's/-/\\\\-/g'
}

# manual TEMPLATE SUBJECT [TOPIC [PURPOSE HELP]]
manual() {
	from_help man -v template="docs/man/$1" -v subject="$2" -v purpose="${4:-}" \
		"${5:-$work/help}" >"$work/page"
	sed "s|@TOPIC@|${3:-}|; s|@VERSION@|$VERSION|; s|@DATE@|$(date -u -d "@$SOURCE_DATE_EPOCH" +%F)|
		s|@DOCDIR@|$(in_roff "$DOCDIR")|; s|@SYSCONFDIR@|$(in_roff "$SYSCONFDIR")|" "$work/page"
}

script_manual() {
	"scripts/capture/$1" --help >"$work/script-help"
	manual command.1 "$1" operating "$2" "$work/script-help"
}

bash_completion() {
	cat scripts/manual/completion.bash
	from_help bash "$work/help"
}

# Prints a file of scripts/deploy/ with the chosen folders in place of the default ones. A unit also
# gets the program's full path, since systemd's PATH may not include BINDIR.
relocated() {
	sed "/^ExecStart=.*stacktap-rotate/i Environment=STACKTAP=$BINDIR/stacktap
		s|/usr/local/bin|$BINDIR|; s|/etc/stacktap|$SYSCONFDIR/stacktap|" "scripts/deploy/$1"
}

put_programs() {
	put 755 "$BINDIR/stacktap" cat "$BUILD/stacktap"
	for script in scripts/capture/*.sh; do
		put 755 "$BINDIR/${script##*/}" cat "$script"
	done
	put 644 "$BASHCOMPDIR/stacktap" bash_completion
	put 644 "$ZSHCOMPDIR/_stacktap" from_help zsh "$work/help"
	for unit in scripts/deploy/*.service scripts/deploy/*.timer; do
		put 644 "$UNITDIR/${unit##*/}" relocated "${unit##*/}"
	done
}

put_manual() {
	put 644 "$MANDIR/man1/stacktap.1" manual stacktap.1 stacktap
	for command in $commands; do
		case $command in
		ctl) topic=agent ;;
		doctor) topic=requirements ;;
		*) topic=$command ;;
		esac
		put 644 "$MANDIR/man1/stacktap-$command.1" manual command.1 "stacktap $command" "$topic"
	done
	put 644 "$MANDIR/man1/stacktap-rotate.sh.1" script_manual stacktap-rotate.sh \
		'record a profile into a folder of the latest few'
	put 644 "$MANDIR/man1/stacktap-trigger.sh.1" script_manual stacktap-trigger.sh \
		'record a profile whenever the CPU is busy'
	put 644 "$MANDIR/man5/stacktap-agent.conf.5" manual stacktap-agent.conf.5 'stacktap agent'
	put 644 "$MANDIR/man3/libstacktap.3" manual libstacktap.3 ''
	for call in $calls; do
		put 644 "$MANDIR/man3/$call.3" echo .so man3/libstacktap.3
	done
}

put_docs() {
	for file in README.md CHANGELOG.md LICENSE docs/*.md docs/*.png; do
		put 644 "$DOCDIR/$file" cat "$file"
	done
	for example in agent.conf stacktap.cron; do
		put 644 "$DOCDIR/examples/$example" relocated "$example"
	done
	put 644 "$DOCDIR/examples/daemonset.yaml" cat scripts/deploy/daemonset.yaml
}

# The config file is replaced or removed only if it still equals the example installed with it.
put_config() {
	if [ ! -e "$DESTDIR$config" ] && [ ! -L "$DESTDIR$config" ] ||
		cmp -s "$DESTDIR$config" "$DESTDIR$DOCDIR/examples/agent.conf"; then
		put 644 "$config" relocated agent.conf
	else
		echo "Keeping your $DESTDIR$config"
	fi
}

remove_empty_folders() {
	for folder in "$DOCDIR/docs" "$DOCDIR/examples" "$DOCDIR" "$SYSCONFDIR/stacktap"; do
		[ ! -d "$DESTDIR$folder" ] || rmdir --ignore-fail-on-non-empty "$DESTDIR$folder"
	done
}

# These paths go into units and manual pages, which quote differently, so only plain ones will do.
check_folders() {
	for folder in "$BINDIR" "$SYSCONFDIR" "$DOCDIR"; do
		case $folder in
		[!/]* | *[!-A-Za-z0-9_./+@~]*)
			fail "Cannot install to '$folder': give a full path of letters, digits and -_./+@~"
			;;
		esac
	done
}

if [ "$action" = install ]; then
	check_folders
	read_help
fi
put_config
put_programs
put_manual
put_docs
[ "$action" = install ] || remove_empty_folders
