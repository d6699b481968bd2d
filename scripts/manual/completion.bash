# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # _init_completion sets cur, prev, words and cword
# stacktap's completion, for bash-completion. Two tables, made from --help, follow it:
#   _stacktap_words 'stacktap record'       its flags, and the other words that it takes
#   _stacktap_value 'stacktap record -o'    the kind of that flag's value; nothing for a switch

_stacktap_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_stacktap_offer_value() {
	case $1 in
	*'|'*) _stacktap_offer -W "${1//|/ }" ;;
	file) _filedir ;;
	folder) _filedir -d ;;
	user) _stacktap_offer -u ;;
	pid) _stacktap_offer -W "$(cd /proc && echo [0-9]*)" ;;
	cgroup)
		mapfile -t COMPREPLY < <(cd /sys/fs/cgroup 2>/dev/null && compgen -d -S / -- "$cur")
		compopt -o filenames -o nospace
		;;
	esac
}

_stacktap() {
	local cur prev words cword split page=stacktap operands=0 value i
	_init_completion -s || return

	((cword == 1)) || page="stacktap ${words[1]}"
	for ((i = 2; i < cword; i++)); do
		if [[ ${words[i]} == -- && ${words[1]} != report ]]; then
			# Readline also splits words at = and :, so it counts them differently.
			while [[ ${COMP_WORDS[i]} != -- ]]; do ((i++)); done
			_command_offset $((i + 1))
			return
		fi
		[[ ${words[i]} == -* || $(_stacktap_value "$page ${words[i - 1]}") ]] || ((++operands))
	done

	value=$(_stacktap_value "$page $prev")
	if [[ $value || $split == true ]]; then
		_stacktap_offer_value "$value"
	elif [[ $cur == -* ]]; then
		_stacktap_offer -W "$(_stacktap_words "$page")"
	elif [[ $page == 'stacktap report' ]]; then
		_filedir
	elif ((!operands)); then
		_stacktap_offer -W "$(_stacktap_words "$page")" -X '-*'
	fi
}

complete -F _stacktap stacktap
