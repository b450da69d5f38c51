package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// preferences are the contents of Chromium's Preferences file.
type preferences map[string]any

// group returns the preferences whose names begin with prefix and a dot. It creates the group if it is missing.
func (p preferences) group(prefix string) map[string]any {
	group, ok := p[prefix].(map[string]any)
	if !ok {
		group = map[string]any{}
		p[prefix] = group
	}
	return group
}

func (p preferences) forgetLanguage() {
	delete(p.group("intl"), "accept_languages")
	delete(p.group("intl"), "selected_languages")
}

func preferencesFile(data string) string { return filepath.Join(data, "Default", "Preferences") }

// editPreferences changes the preferences in a data folder that no browser is using.
func editPreferences(data string, edit func(preferences)) error {
	file := preferencesFile(data)
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var all preferences
	if decoder.Decode(&all) != nil || all == nil { // Chromium also starts afresh from a missing or damaged file
		all = preferences{}
	}
	edit(all)
	if text, err = json.Marshal(all); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file+".new", text, 0o600)); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// prepareProfile readies a profile's data folder, or a copy of one, for a start with [chromium.KeepSessionCookies].
func prepareProfile(data string, hasLocale bool) error {
	if err := keepLocaleTemporary(data, hasLocale); err != nil {
		return err
	}
	for _, tabs := range []string{"Sessions", "Sessions_Encrypted"} {
		if err := os.RemoveAll(filepath.Join(data, "Default", tabs)); err != nil {
			return err
		}
	}
	if _, err := os.Stat(preferencesFile(data)); err == nil {
		return nil
	}
	return editPreferences(data, func(preferences) {})
}

// keepLocaleTemporary stops one lease's locale from becoming the profile's. Chromium stores the language of a profile's
// first start for good, so when that start has a locale, a marker file tells the next start to remove the stored language.
func keepLocaleTemporary(data string, hasLocale bool) error {
	marker := filepath.Join(data, "Default", "offstage-temporary-language")
	_, unmarked := os.Stat(marker)
	_, unused := os.Stat(preferencesFile(data))
	if unmarked != nil && (unused == nil || !hasLocale) {
		return nil
	}
	err := editPreferences(data, preferences.forgetLanguage)
	switch {
	case err != nil:
		return err
	case hasLocale:
		return os.WriteFile(marker, nil, 0o600)
	}
	return os.Remove(marker)
}
