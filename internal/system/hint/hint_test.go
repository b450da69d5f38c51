//go:build linux

package hint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheAdviceNamesNoPackageThatTheDistributionLacks(t *testing.T) {
	defer func(usual string) { osRelease = usual }(osRelease)
	osRelease = filepath.Join(t.TempDir(), "os-release")
	t.Setenv("PATH", t.TempDir())
	for release, packaged := range map[string]bool{
		"ID=\"rhel\"\nID_LIKE=\"centos fedora\"\nVERSION_ID=\"10.0\"":           false,
		"ID=\"almalinux\"\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"10.1\"": false,
		"ID=\"centos\"\nID_LIKE=\"rhel fedora\"\nVERSION_ID=\"10\"":             false,
		"ID=\"ol\"\nID_LIKE=\"fedora\"\nVERSION_ID=\"10.0\"":                    false,
		"ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"9.5\"":      true,
		"ID=fedora\nVERSION_ID=42":                                              true,
		"ID=debian\nVERSION_ID=\"12\"":                                          true,
		"":                                                                      true,
	} {
		if err := os.WriteFile(osRelease, []byte(release), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, given := range []string{"", "/no/such/Xvfb"} {
			_, err := FindGiven("Xvfb", "--xvfb-path", given)
			if err == nil || strings.Contains(err.Error(), "sudo") != packaged || strings.Contains(err.Error(), "RHEL 10") == packaged {
				t.Errorf("on %q: %v", release, err)
			}
		}
	}
}
