# SPDX-License-Identifier: BSD-2-Clause
# Prints the two tables that completion.bash needs.

function print_words(page,    i) {
	printf "\t'%s') echo", page
	for (i = first[page]; i <= last[page]; i++)
		if (kind[i] == "flag" || kind[i] == "term")
			printf " %s", kind[i] == "flag" ? name[i] : term_words(i)
	print " --help" (page == "stacktap" ? " --version" : "") " ;;"
}

function print_values(page,    i) {
	for (i = first[page]; i <= last[page]; i++) {
		if (value[i] == "")
			continue
		printf "\t'%s %s'", page, name[i]
		if (letter[i] != "")
			printf " | '%s %s'", page, letter[i]
		print ") echo '" (completion(i) == "choice" ? value[i] : completion(i)) "' ;;"
	}
}

END {
	print "\n_stacktap_words() {\n\tcase $1 in"
	for (p = 1; p <= page_count; p++)
		print_words(pages[p])
	print "\tesac\n}\n\n_stacktap_value() {\n\tcase $1 in"
	for (p = 1; p <= page_count; p++)
		print_values(pages[p])
	print "\tesac\n}"
}
