# SPDX-License-Identifier: BSD-2-Clause
# Fills in the manual page that the variable `template` names. These lines of it are replaced
# with text from the --help of the command in the variable `subject`:
#   @NAME@, @SYNOPSIS@   those sections' text
#   @HELP@               the rest of its --help
#   @SETTINGS@           its flags, as lines of a config file

function roff(words) {
	gsub(/\\/, "\\e", words)
	gsub(/-/, "\\-", words)
	gsub(/'/, "\\(aq", words)
	return (words ~ /^\./ ? "\\&" : "") words
}

function bold(words) {
	return "\\fB" roff(words) "\\fR"
}

function flag_value(item) {
	return completion(item) == "choice" ? bold(value[item]) : "\\fI" roff(value[item]) "\\fR"
}

function entry(tag, item) {
	print ".TP\n" tag "\n" roff(text[item])
}

function print_heading(item) {
	if (kind[item + 1] == "flag" && !has_options++)
		print ".SH OPTIONS"
	if (kind[item + 1] != "flag")
		print ".SH " toupper(text[item])
	else if (text[item] != "Options")
		print ".SS " roff(text[item])
}

function print_item(item,    tag) {
	if (kind[item] == "heading") {
		print_heading(item)
	} else if (kind[item] == "flag") {
		tag = (letter[item] == "" ? "" : bold(letter[item]) ", ") bold(name[item])
		entry(tag (value[item] == "" ? "" : " " flag_value(item)), item)
	} else if (kind[item] == "term") {
		entry(bold(name[item]), item)
	} else if (kind[item] == "example") {
		print ".TP 4\n" bold("$") "\n" roff(text[item])
	} else {
		print (starts[item] && item > first[subject] ? ".PP\n" : "") roff(text[item])
	}
}

function print_setting(item) {
	if (kind[item] == "heading" && kind[item + 1] == "flag")
		print ".SS " roff(text[item])
	if (kind[item] == "flag" && name[item] != "--config")
		entry(bold(substr(name[item], 3)) (value[item] == "" ? "" : " = " flag_value(item)), item)
}

END {
	title = subject
	sub(/ /, "-", title)
	if (subject in summary)
		purpose = summary[subject]

	while ((getline line <template) > 0) {
		if (line == "@NAME@") {
			print roff(title " - " purpose)
		} else if (line == "@SYNOPSIS@") {
			print bold(subject) " " roff(arguments[subject])
		} else if (line == "@HELP@") {
			for (i = first[subject]; i <= last[subject]; i++)
				print_item(i)
		} else if (line == "@SETTINGS@") {
			for (i = first[subject]; i <= last[subject]; i++)
				print_setting(i)
		} else {
			sub(/@TITLE@/, toupper(title), line)
			print line
		}
	}
}
