package profile

import (
	"regexp"
	"strings"
	"testing"
)

func TestKeysAreSafeAndNeverShared(t *testing.T) {
	safe, owners := regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}[a-z0-9]$`), map[string]string{}
	long := strings.Repeat("x", 1000)
	for _, name := range []string{"work", "Work", "work ", "a/b", `a\b`, "a-b", ".", "..", "CON", "José", "Jose\u0301", "仕事", "家", "-", long, long + "y"} {
		key := Key(name)
		if other, shared := owners[key]; shared || !safe.MatchString(key) {
			t.Errorf("%q has the key %q, as has %q", name, key, other)
		}
		owners[key] = name
	}
}

// Stored profiles are found by their key, so it must never change.
func TestKeysStayAsTheyAre(t *testing.T) {
	if got := Key("w"); got != "w-50e721e49c013f00c62cf59f" {
		t.Errorf("the key is %q", got)
	}
}
