package chromium

import "github.com/offstage-dev/offstage/internal/system/hint"

func candidates() []string {
	return []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge", "microsoft-edge-stable"}
}

func installAdvice() string { return "install one with: " + hint.Install("chromium") }
