package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/text"
)

const backslashAdvice = `between double quotes a backslash begins an escape, so put a path in single quotes, as in 'C:\temp'`

var (
	// quotedBackslash matches a line that has a backslash between double quotes.
	quotedBackslash = text.Pattern(`^([^'"#]|'[^']*'|"[^"\\]*")*"[^"]*\\`)
	// strayEscape finds an escape that is valid, but likelier to be the start of a folder's name.
	strayEscape = text.Pattern(`^"(?:[^\\]|\\[^befnrtx])*(\\[befnrtx])`)
)

// readFile reads config.toml. Each error names its line.
func readFile(paths home.Paths) (Values, error) {
	text, err := paths.ReadConfig()
	if err != nil {
		return nil, err
	}
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			source := strings.TrimSpace(strings.Split(string(text), "\n")[line-1])
			advice := "text and lengths of time need quotes"
			if quotedBackslash().MatchString(source) {
				advice = backslashAdvice
			}
			return nil, fmt.Errorf("%s, line %d: %w, in %#.80q (%s)", paths.Config, line, err, source, advice)
		}
		return nil, fmt.Errorf("%s: %w", paths.Config, err)
	}

	values := Values{}
	var parser unstable.Parser // for the lines that keys are on, which a map forgets
	for parser.Reset(text); parser.NextExpression(); {
		keys := parser.Expression().Key()
		keys.Next()
		key := string(keys.Node().Data)
		if escape := findStrayEscape(&parser, parser.Expression()); escape != "" {
			err = fmt.Errorf("%s has %s in it: %s", key, escape, backslashAdvice)
		} else {
			err = values.addFromFile(key, document[key], filepath.Dir(paths.Config))
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", paths.Config, parser.Shape(keys.Node().Raw).Start.Line, err)
		}
	}
	return values, nil
}

// findStrayEscape returns the first in a node's strings, or "".
func findStrayEscape(parser *unstable.Parser, node *unstable.Node) string {
	if node.Kind == unstable.String {
		if match := strayEscape().FindSubmatch(parser.Raw(node.Raw)); match != nil {
			return string(match[1])
		}
	}
	for children := node.Children(); children.Next(); {
		if escape := findStrayEscape(parser, children.Node()); escape != "" {
			return escape
		}
	}
	return ""
}

func (vs Values) addFromFile(key string, value any, dir string) error {
	o, ok := find(key)
	if !ok {
		if meant, ok := find(strings.ToLower(strings.ReplaceAll(key, "_", "-"))); ok {
			return fmt.Errorf("there is no setting %q; write %s", key, meant.name)
		}
		return fmt.Errorf("there is no setting %q; offstaged --help lists them", key)
	}
	items, isList := value.([]any)
	if !isList || !o.many {
		items = []any{value}
	}
	for _, item := range items {
		switch item.(type) {
		case string, int64, float64, bool:
		default:
			return fmt.Errorf("%s takes a string or a number, not a list or a table", key)
		}
		if err := o.set(&Settings{}, fmt.Sprint(item)); err != nil {
			return fmt.Errorf("%s = %s: %w", key, o.quote(fmt.Sprint(item)), err)
		}
		vs.add(o, dir, fmt.Sprint(item))
	}
	return nil
}
