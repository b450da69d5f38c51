// Package chromium knows how to find Chromium, Chrome or Edge, and what to start it with.
package chromium

// Common returns the flags that every start on a profile needs, so that it reads the same each time.
func Common() []string {
	return []string{
		// Cookies stay readable whichever keyring, if any, is within reach.
		"--password-store=basic", "--use-mock-keychain",
		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen", "--hide-crash-restore-bubble",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-default-apps",
		"--disable-breakpad", "--metrics-recording-only", "--no-service-autorun",
		// On Windows each of these would have it start again as another process, without our pipe.
		"--do-not-de-elevate", "--edge-skip-compat-layer-relaunch",
	}
}

// Automated returns the flags of a browser that nobody sits at. Automation clients expect most of them.
func Automated(headless bool) []string {
	flags := append(Common(),
		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
		"--disable-back-forward-cache", "--disable-hang-monitor", "--disable-ipc-flooding-protection", "--disable-popup-blocking",
		"--disable-prompt-on-repost", "--disable-client-side-phishing-detection", "--disable-component-extensions-with-background-pages",
		"--disable-field-trial-config", "--disable-infobars", "--allow-pre-commit-input", "--force-color-profile=srgb",
		"--disable-features=CalculateNativeWinOcclusion,Translate,MediaRouter,DialMediaRouteProvider,OptimizationHints,GlobalMediaControls,"+
			"HttpsUpgrades,PaintHolding,AutofillServerCommunication,NetworkTimeServiceQuerying,DestroyProfileOnBrowserClose,"+
			"WebUIOmniboxPopup,WebUIOmniboxAimPopup", // the last two are whole pages, loaded ahead for an address bar
		"--disable-dev-shm-usage", // a container's is 64 MB
		"--enable-unsafe-swiftshader", "--mute-audio",
		"--window-position=0,0", "--window-size=1280,1024",
		// With no window of its own to begin with, it also stays up when the last one closes.
		"--no-startup-window",
	)
	if headless {
		flags = append(flags, "--headless", "--hide-scrollbars")
	}
	return flags
}
