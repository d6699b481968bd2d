#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Prints the flame graph's page, up to where the profile goes, as the bytes of a C array.
# The modules become one, so their top-level names must differ, and main.js comes last.
set -eu
cd "$(dirname "$0")/../user/view/page"
export LC_ALL=C

script() {
	for module in *.js; do
		[ "$module" = main.js ] || cat "$module"
	done | cat - main.js | sed -e '/^import .*;$/d' -e '/^import /,/;$/d' -e 's/^export //'
}

# Prints the SHA-256 by which the content security policy allows an inline script or style. The hash
# covers the element's whole text, which starts with a newline.
digest() {
	escapes=$({ echo && cat; } | sha256sum | sed -e 's/ .*//' -e 's/../\\x&/g')
	env printf "$escapes" | base64
}

script_digest=$(script | digest)
style_digest=$(cat ./*.css | digest)

sed -e "s|@SCRIPT@|$script_digest|" -e "s|@STYLE@|$style_digest|" -e '/^<\/body>/,$d' page.html |
	while IFS= read -r line; do
		case $line in
		'<style></style>') echo '<style>' && cat ./*.css && echo '</style>' ;;
		'<script></script>') echo '<script type="module">' && script && echo '</script>' ;;
		*) printf '%s\n' "$line" ;;
		esac
	done | od -An -v -tu1 | sed 's/[0-9]\+/&,/g'
