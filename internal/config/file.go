package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/util/text"
)

const backslashAdvice = `between double quotes a backslash begins an escape, so put a path in single quotes, as in 'C:\temp'`

var (
	// quotedBackslash matches a line that has a backslash between double quotes.
	quotedBackslash = text.Pattern(`^([^'"#]|'[^']*'|"[^"\\]*")*"[^"]*\\`)
	// strayEscape finds an escape sequence that is valid TOML, but is more likely to be a backslash before a
	// folder's name.
	strayEscape = text.Pattern(`^"(?:[^\\]|\\[^befnrtx])*(\\[befnrtx])`)
)

// readFile reads config.toml. Each error names its line.
func readFile(paths home.Paths) (Values, presets, error) {
	text, err := paths.ReadConfig()
	if err != nil {
		return nil, nil, err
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
			return nil, nil, fmt.Errorf("%s, line %d: %w, in %#.80q (%s)", paths.Config, line, err, source, advice)
		}
		return nil, nil, fmt.Errorf("%s: %w", paths.Config, err)
	}

	values, named, dir := Values{}, presets{}, filepath.Dir(paths.Config)
	var parser unstable.Parser // provides line numbers, which the decoded map lacks
	var table []string         // the key of the latest table header
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		key, line := keyOf(&parser, expression)
		if expression.Kind == unstable.KeyValue {
			key = slices.Concat(table, key)
		} else {
			table = key
		}
		switch escape := findStrayEscape(&parser, expression); {
		case escape != "":
			err = fmt.Errorf("%s has %s in it: %s", key[len(key)-1], escape, backslashAdvice)
		case key[0] == "preset" && expression.Kind == unstable.Table: // its settings follow as separate expressions
			err = named.add(key[1:], map[string]any{}, dir)
		case key[0] == "preset":
			err = named.add(key[1:], lookUp(document, key), dir)
		default:
			err = values.addFromFile(key[0], document[key[0]], dir)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s, line %d: %w", paths.Config, line, err)
		}
	}
	return values, named, nil
}

// keyOf returns the parts of an expression's dotted key, and the line that it is on.
func keyOf(parser *unstable.Parser, expression *unstable.Node) (key []string, line int) {
	for parts := expression.Key(); parts.Next(); {
		key, line = append(key, string(parts.Node().Data)), parser.Shape(parts.Node().Raw).Start.Line
	}
	return key, line
}

func lookUp(value any, key []string) any {
	for _, part := range key {
		table, _ := value.(map[string]any)
		value = table[part]
	}
	return value
}

// findStrayEscape returns the first escape that strayEscape finds in a node's strings, or "" if there is none.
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
		if strings.EqualFold(strings.TrimSuffix(key, "s"), "preset") {
			return fmt.Errorf("there is no setting %q; write [preset.NAME]", key)
		}
		return fmt.Errorf("there is no setting %q; offstaged --help lists them", key)
	}
	items, isList := value.([]any)
	if !isList || !o.repeatable {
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
