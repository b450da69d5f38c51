// Package text keeps users' text from acting on a terminal or a log.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

// Safe spells out whatever in s could move the cursor, start a line or reorder
// what follows. Other text is unchanged, so applying it twice does no harm.
func Safe(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			quoted := strconv.QuoteRuneToASCII(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Clip shortens s to at most n characters, marking the cut.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return s
}
