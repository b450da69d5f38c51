package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// presets are the [preset.NAME] tables of config.toml, by name.
type presets map[string]spec.Preset

var presetName = text.Pattern(`^[\pL\pN][\pL\pN_. -]{0,63}$`)

// add stores the value that config.toml has at a key below "preset". The value may be the table of all
// presets, one preset, or one setting.
func (ps presets) add(key []string, value any, dir string) error {
	if len(key) > 0 && !presetName().MatchString(key[0]) {
		return fmt.Errorf("the preset's name %.80q must have 1 to 64 letters, digits, spaces, dots, hyphens and underscores, and begin with a letter or digit", key[0])
	}
	if len(key) >= 2 {
		return ps.set(key[0], key[1], value, dir)
	}
	table, ok := value.(map[string]any)
	if !ok {
		return errors.New("each preset must be a table of its own, under a line such as [preset.NAME]")
	}
	if len(key) == 1 {
		ps[key[0]] = spec.Preset{}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if err := ps.add(append(slices.Clone(key), name), table[name], dir); err != nil {
			return err
		}
	}
	return nil
}

func (ps presets) set(name, setting string, value any, dir string) error {
	preset := ps[name]
	items, ok := stringList(value)
	switch {
	case setting == "browser-path" && ok && len(items) == 1:
		preset.Path = program(dir, items[0])
	case setting == "browser-path":
		return fmt.Errorf("the browser-path of preset %s must be one string", name)
	case setting != "browser-arg" && setting != "extensions":
		return fmt.Errorf("preset %s has no setting %q: a preset takes browser-path, browser-arg and extensions, and the broker's other settings must come before the first preset", name, setting)
	case !ok:
		return fmt.Errorf("the %s of preset %s must be a string or a list of strings", setting, name)
	case setting == "browser-arg":
		preset.Args = items
	default:
		preset.Extensions = nil
		for _, item := range items {
			preset.Extensions = append(preset.Extensions, absolute(dir, item))
		}
	}
	ps[name] = preset
	return nil
}

// stringList converts a string or a list of strings to a slice. It reports false if any item is empty or is
// not a string.
func stringList(value any) (items []string, ok bool) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		s, _ := item.(string)
		items = append(items, s)
	}
	return items, !slices.Contains(items, "")
}
