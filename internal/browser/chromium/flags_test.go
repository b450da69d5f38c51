package chromium

import (
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// effective returns the value that Chromium would use for a flag, which is the last one given.
func effective(flags []string, name string) string {
	for _, flag := range slices.Backward(flags) {
		if value, ok := strings.CutPrefix(flag, name+"="); ok {
			return value
		}
	}
	return ""
}

func TestAConfiguredListAddsToOurs(t *testing.T) {
	flags := Automated(spec.Options{Headless: true}, []string{"--disable-features=Mine", "--enable-features=Translate", "--blink-settings=imagesEnabled=false"})
	disabled := strings.Split(effective(flags, "--disable-features"), ",")
	if !slices.Contains(disabled, "Mine") || !slices.Contains(disabled, "MacAppCodeSignClone") || slices.Contains(disabled, "Translate") {
		t.Errorf("the disabled features are %q", disabled)
	}
	if blink := effective(flags, "--blink-settings"); !strings.Contains(blink, "primaryHoverType=2") || !strings.HasSuffix(blink, ",imagesEnabled=false") {
		t.Errorf("the Blink settings are %q", blink)
	}
}

func TestOptionsOverrideConfiguredFlagsAndDefaultsDoNot(t *testing.T) {
	configured := []string{"--window-size=1,2", "--no-proxy-server"}
	if size := effective(Automated(spec.Options{}, configured), "--window-size"); size != "1,2" {
		t.Errorf("with no screen asked for, the size is %s", size)
	}
	flags := Automated(spec.Options{Screen: "800x600", Proxy: "http://a:80"}, configured)
	if effective(flags, "--window-size") != "800,600" || slices.Contains(flags, "--no-proxy-server") {
		t.Errorf("got %q", flags)
	}
}
