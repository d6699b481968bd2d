# SPDX-License-Identifier: BSD-2-Clause
# Prints the completion for zsh.

function quoted(words) {
	gsub(/'/, "'\"'\"'", words)
	return "'" words "'"
}

function escaped(words) {
	gsub(/\[|\]|:/, "\\\\&", words)
	return words
}

function action(item,    choices) {
	choices = value[item]
	gsub(/\|/, " ", choices)
	return completion(item) == "choice" ? "(" choices ")" : actions[completion(item)]
}

function print_flag(item, flag, joiner) {
	if (value[item] == "")
		print "\t\t" quoted(flag "[" escaped(text[item]) "]")
	else
		print "\t\t" quoted("*" flag joiner "[" escaped(text[item]) "]:" \
			escaped(value[item]) ":" action(item))
}

function print_term(item,    words, count, i) {
	count = split(term_words(item), words, " ")
	for (i = 1; i <= count; i++)
		print "\t\t" quoted(words[i] ":" text[item])
}

function print_page(page,    i) {
	print quoted(page) ")\n\tterms=("
	for (i = first[page]; i <= last[page]; i++)
		if (kind[i] == "term")
			print_term(i)
	print "\t)\n\tspecs=("
	for (i = first[page]; i <= last[page]; i++) {
		if (letter[i] != "")
			print_flag(i, letter[i], "+")
		if (kind[i] == "flag")
			print_flag(i, name[i], "=")
	}
	if (page == "stacktap")
		print "\t\t'--version[show the version, and what is built in]'"
	if (arguments[page] ~ /FILE\.\.\./)
		print "\t\t'*:profile:_files'"
	if (arguments[page] ~ /PATTERN\.\.\./)
		print "\t\t'*:pattern: '"
	print "\t)\n\ttakes_command=" (arguments[page] ~ /-- COMMAND/) "\n\t;;"
}

END {
	actions["file"] = "_files"
	actions["folder"] = "_files -/"
	actions["cgroup"] = "_files -/ -W /sys/fs/cgroup"
	actions["pid"] = "_pids"
	actions["user"] = "_users"
	actions["other"] = " "

	print "#compdef stacktap\n# Made from stacktap's --help.\n"
	print "local -a specs terms\nlocal page=stacktap takes_command=0"
	print "if (( CURRENT > 2 )); then\n\tshift words\n\t(( CURRENT-- ))\n\tpage+=\" $words[1]\"\nfi\n"
	print "case $page in"
	for (p = 1; p <= page_count; p++)
		print_page(pages[p])
	print "esac\n\nlocal dashes=$words[(i)--]"
	print "if (( takes_command && dashes < CURRENT )); then"
	print "\tshift $dashes words\n\t(( CURRENT -= dashes ))\n\t_normal\n\treturn\nfi"
	print "(( $#terms )) && specs+=('1: :{_describe command terms}')"
	print "_arguments -s -S : '--help[show the options, with examples]' $specs"
}
