package web

import (
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/offstage-dev/offstage/internal/util/text"
)

const (
	// maxTextLength is the maximum number of characters of a user's text that is sent to the page.
	maxTextLength = 200
	// maxTagLength is the same for a tag. It is more than a card shows, because the page picks the parts that differ.
	maxTagLength = 1024
)

// displayText shortens a user's text, and escapes the characters that could reorder the text around it.
func displayText(s string) string { return text.Safe(text.Clip(s, maxTextLength)) }

// displayTag prepares a tag for the page. It returns "" if there is nothing to see, so that the page uses another title.
func displayTag(tag string) string {
	if !strings.ContainsFunc(tag, func(r rune) bool { return !unicode.IsSpace(r) && !invisible(r) }) {
		return ""
	}
	return text.Safe(text.Abridge(strings.TrimSpace(tag), maxTagLength))
}

// displayName prepares the whole name of a profile or a lease for the page. A name that could be mistaken for another is
// quoted, with its invisible characters escaped.
func displayName(name string) string {
	hidden := func(r rune) bool { return invisible(r) || r != ' ' && unicode.IsSpace(r) }
	if !strings.ContainsFunc(name, hidden) && strings.TrimSpace(name) == name {
		return name
	}
	var shown strings.Builder
	for _, r := range name {
		if hidden(r) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return `"` + shown.String() + `"`
}

func invisible(r rune) bool {
	const blankBraille = '\u2800'
	return r == blankBraille || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// displayFolder writes the user's home folder as ~.
func displayFolder(folder string) string {
	if home, err := os.UserHomeDir(); err == nil {
		if rest, ok := strings.CutPrefix(folder, home); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
			folder = "~" + rest
		}
	}
	return text.Safe(folder)
}

// millis returns a time as Unix milliseconds, or 0 for the zero time.
func millis(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.UnixMilli()
}
