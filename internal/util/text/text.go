// Package text formats users' text so that it cannot control a terminal or forge lines in a log.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

// Safe escapes the characters in s that could move the cursor, start a new line or reorder the text that
// follows. Other text is unchanged, so applying Safe twice does no harm.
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

// Clip shortens s to at most n characters. A shortened string ends with an ellipsis.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return s
}

// Abridge is like Clip, but puts the ellipsis in the middle. Use it for commands and names, which often differ only at
// their ends.
func Abridge(s string, n int) string {
	if len(s) <= n {
		return s
	}
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n/2]) + "…" + string(runes[len(runes)-(n-1)/2:])
	}
	return s
}
