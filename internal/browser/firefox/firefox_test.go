package firefox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

func TestAPacketMustHaveASaneLength(t *testing.T) {
	for input, want := range map[string]string{
		"2:{}rest": "{}", "GET / HTTP/1.1": "does not begin", ":": "does not begin", "000": "does not begin",
		"99999999999999999999:": "limit of 256 MB", "200000000:{}": "unexpected EOF",
	} {
		got, err := ReadPacket(strings.NewReader(input))
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && string(got) != want {
			t.Errorf("%q: got %q and %v, want %q", input, got, err, want)
		}
	}
}

func TestALeasesOptionsDoNotBecomeTheProfiles(t *testing.T) {
	data := t.TempDir()
	read := func(name string) string { text, _ := os.ReadFile(filepath.Join(data, name)); return string(text) }
	if err := Prepare(data, spec.Spec{Options: spec.Options{Locale: "de", Proxy: "socks5://a:1080"}}, "/lease"); err != nil {
		t.Fatal(err)
	}
	// Firefox copies user.js into its own file.
	const own = "user_pref(\"intl.accept_languages.own\", 1);\n"
	if err := replaceFile(filepath.Join(data, "prefs.js"), []byte(read("user.js")+own+"user_pref(\"network.proxy.http\", \"b\");\n")); err != nil {
		t.Fatal(err)
	}
	if err := Prepare(data, spec.Spec{}, ""); err != nil {
		t.Fatal(err)
	}
	if read("prefs.js") != own || strings.Contains(read("user.js"), "network.proxy") {
		t.Errorf("prefs.js is\n%s\nand user.js is\n%s", read("prefs.js"), read("user.js"))
	}
}
