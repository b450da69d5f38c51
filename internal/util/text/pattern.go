package text

import (
	"regexp"
	"sync"
)

// Pattern returns a function that compiles a regular expression on first use, so that the program does not
// spend startup time on expressions that it does not need.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
