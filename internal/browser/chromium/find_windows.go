package chromium

import (
	"os"
	"path/filepath"
)

// candidates returns the paths where the browsers' installers put them, for one user or for all users. Edge comes last
// because every Windows has it, so it would otherwise always be chosen.
func candidates() (paths []string) {
	for _, program := range []string{`Google\Chrome\Application\chrome.exe`, `Chromium\Application\chrome.exe`, `Microsoft\Edge\Application\msedge.exe`} {
		for _, variable := range []string{"LOCALAPPDATA", "ProgramFiles", "ProgramFiles(x86)"} {
			if dir := os.Getenv(variable); dir != "" {
				paths = append(paths, filepath.Join(dir, program))
			}
		}
	}
	return append(paths, "chrome", "msedge")
}

func installAdvice() string { return "install one with: winget install Google.Chrome" }
