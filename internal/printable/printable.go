// Package printable keeps users' text from acting on a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text quotes each line of s that a terminal would not simply show, and indents
// the later ones so that a file name cannot pose as another message.
func Text(s string) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, isControl) {
			lines[i] = strconv.Quote(line)
		}
	}
	return strings.Join(lines, "\n  ")
}

func isControl(r rune) bool { return r != '\t' && !strconv.IsGraphic(r) }
