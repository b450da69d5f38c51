package profile

import (
	"os"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// engineFile is the file in a data folder that names its engine. Chromium's folders have none.
const engineFile = "offstage-engine"

// EngineOf returns the engine to which a data folder belongs.
func EngineOf(data string) spec.Engine {
	name, _ := os.ReadFile(filepath.Join(data, engineFile))
	return spec.Engine(name)
}

// Create creates a data folder for an engine, unless it exists.
func Create(data string, engine spec.Engine) error {
	if err := os.MkdirAll(data, 0o700); err != nil || EngineOf(data) == engine {
		return err
	}
	return os.WriteFile(filepath.Join(data, engineFile), []byte(engine), 0o600)
}

// OpenAs is like Open, and gives a new profile to an engine.
func (s Store) OpenAs(name string, engine spec.Engine) (dir string, err error) {
	if dir, err = s.Open(name); err != nil {
		return "", err
	}
	return dir, Create(dir, engine)
}
