package chromium

import (
	"os"
	"path/filepath"
)

func candidates() (paths []string) {
	for _, app := range []string{"Google Chrome", "Chromium", "Microsoft Edge"} {
		program := filepath.Join("/Applications", app+".app", "Contents", "MacOS", app)
		paths = append(paths, program, filepath.Join(os.Getenv("HOME"), program))
	}
	return append(paths, "chromium")
}

func installAdvice() string { return "install one with: brew install --cask google-chrome" }
