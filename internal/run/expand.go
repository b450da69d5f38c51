package run

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
)

var placeholder = text.Pattern(`\{[A-Za-z_][A-Za-z0-9_]*\}`)

// expand replaces each {NAME} in args with the lease's variable of that name. Other braces stay as they are, because
// JSON and scripts are full of them. An unknown name that begins with OFFSTAGE_ can only be a mistake.
func expand(args []string, variables map[string]string) (expanded []string, err error) {
	for _, arg := range args {
		expanded = append(expanded, placeholder().ReplaceAllStringFunc(arg, func(match string) string {
			name := strings.Trim(match, "{}")
			value, known := variables[name]
			if known {
				return value
			} else if strings.HasPrefix(name, "OFFSTAGE_") && err == nil {
				err = fmt.Errorf("--expand: this lease has no variable %s; it has %s", name, strings.Join(slices.Sorted(maps.Keys(variables)), ", "))
			}
			return match
		}))
	}
	return expanded, err
}
