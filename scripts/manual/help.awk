# SPDX-License-Identifier: BSD-2-Clause
# Parses the output of one or more --help. The END block of man.awk, bash.awk or zsh.awk prints it.
#
# Each "Usage:" line starts a page: "stacktap", "stacktap record"... Each other line becomes an item:
#   kind   text, example, heading, term (a command or a request) or flag
#   text   the line itself, or what explains a term or a flag
#   name   of a term or a flag; a flag also has a letter and a value, either of which may be ""

function add(what, words) {
	kind[++items] = what
	text[items] = words
	last[page] = items
}

# Cuts what matches off the front of the line, and returns it.
function take(pattern,    taken) {
	taken = match($0, "^" pattern) ? substr($0, 1, RLENGTH) : ""
	$0 = substr($0, length(taken) + 1)
	return taken
}

# Returns how the shell should complete a flag's value.
function completion(item) {
	if (value[item] ~ /\|/)
		return "choice"
	if (name[item] ~ /cgroup$/)
		return "cgroup"
	if (name[item] == "--pid" || name[item] == "--user")
		return substr(name[item], 3)
	if (value[item] ~ /^(FILE|PATH|PATTERN|SOCKET)$/)
		return "file"
	return value[item] == "DIR" ? "folder" : "other"
}

# The words that a term offers: "pause, resume" has two, "mark NAME" one.
function term_words(item,    words) {
	words = name[item]
	gsub(/, /, ",", words)
	sub(/ .*/, "", words)
	gsub(/,/, " ", words)
	return words
}

/^Usage: / {
	page = $3 ~ /^[a-z]+$/ ? $2 " " $3 : $2
	pages[++page_count] = page
	arguments[page] = substr($0, length("Usage: " page) + 2)
	first[page] = items + 1
	heading = ""
	next
}

!NF {
	is_new_paragraph = 1
	next
}

{
	starts[items + 1] = is_new_paragraph
	is_new_paragraph = 0
}

starts[items + 1] && /^[^ ].*:$/ {
	heading = substr($0, 1, length($0) - 1)
	add("heading", heading)
	next
}

sub(/^Example: /, "") {
	add("heading", heading = "Examples")
}

heading == "Examples" {
	take(" *")
	add("example", $0)
	next
}

/^  (    |-[A-Za-z], )?--/ {
	take(" *")
	letter[items + 1] = substr(take("-[A-Za-z], "), 1, 2)
	name[items + 1] = take("[^ ]+")
	value[items + 1] = substr(take(" [^ ]+"), 2)
	take(" *")
	add("flag", $0)
	next
}

/^   / {
	take(" *")
	text[items] = text[items] (text[items] == "" ? "" : " ") $0
	next
}

take("  ") != "" {
	name[items + 1] = take("[^ ]+( [^ ]+)*")
	take(" *")
	add("term", $0)
	summary[page " " name[items]] = $0
	next
}

{
	add("text", $0)
}
