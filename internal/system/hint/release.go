package hint

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// osRelease is the file that identifies the distribution. Tests point it at other distributions' files.
var osRelease = "/etc/os-release"

// noXvfbAdvice is for the distributions that have dropped the X.Org server.
const noXvfbAdvice = "RHEL 10 and its relatives have no package of it; run offstage in a container that has it " +
	"(Debian's xvfb, Fedora's xorg-x11-server-Xvfb), or build it and name it with --xvfb-path; --headless and --no-desktop do not need it"

// lacksXvfb reports whether this system is RHEL 10 or later, or a distribution with the same packages.
func lacksXvfb() bool {
	text, _ := os.ReadFile(osRelease)
	fields := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[name] = strings.Trim(value, `"'`)
	}
	major, _, _ := strings.Cut(fields["VERSION_ID"], ".")
	version, _ := strconv.Atoi(major)
	family := strings.Fields(fields["ID"] + " " + fields["ID_LIKE"])
	// Oracle Linux lists only Fedora in ID_LIKE. The upper bound excludes relatives of older releases, such as Amazon
	// Linux, that use years as version numbers.
	related := slices.Contains(family, "rhel") || fields["ID"] == "ol"
	return related && version >= 10 && version < 20
}
