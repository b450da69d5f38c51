package profile

import (
	"os"
	"path/filepath"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

// Each case stops a replacement where a kill could, and then does what the next broker does.
func TestAReplacementThatStopsAnywhereLeavesAWholeProfile(t *testing.T) {
	for name, c := range map[string]struct {
		steps func(Store, Draft) error
		want  string
	}{
		"before the renames": {func(_ Store, d Draft) error { return os.Mkdir(d.replaced(), 0o700) }, "old"},
		"between the renames": {func(s Store, d Draft) error {
			_ = os.Mkdir(d.replaced(), 0o700)
			return os.Rename(s.Dir("work"), filepath.Join(d.replaced(), Key("work")))
		}, "old"},
		"after the renames": {func(s Store, d Draft) error { return s.Publish(d, "work") }, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			s := Store(t.TempDir())
			dir, err := s.Open("work")
			check(t, err)
			write(t, filepath.Join(dir, "login"), "old")
			d, err := s.NewDraft()
			check(t, err)
			write(t, filepath.Join(d.Data(), "login"), "new")
			check(t, c.steps(s, d))

			for _, left := range s.Drafts() {
				check(t, left.Discard())
			}
			login, _ := os.ReadFile(filepath.Join(dir, "login"))
			listed, _ := s.List()
			if entries, _ := os.ReadDir(string(s)); string(login) != c.want || len(listed) != 1 || len(entries) != 1 {
				t.Errorf("the login is %q, want %q; the store lists %v and holds %v", login, c.want, listed, entries)
			}
		})
	}
}
