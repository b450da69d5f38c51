//go:build unix

package environ

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// check gives this process only the variables in given, and compares the command's environment with want.
// Both are NAME=value pairs separated by spaces. A bare name in want must be unset.
func check(t *testing.T, lease map[string]string, given, want string) {
	t.Run(given, func(t *testing.T) {
		for _, variable := range os.Environ() {
			name, _, _ := strings.Cut(variable, "=")
			t.Setenv(name, "") // so that it is restored afterwards
			_ = os.Unsetenv(name)
		}
		for variable := range strings.FieldsSeq(given) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		got := New(lease, false).Environ()
		for variable := range strings.FieldsSeq(want) {
			ok := slices.Contains(got, variable)
			if !strings.Contains(variable, "=") {
				ok = !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, variable+"=") })
			}
			if !ok {
				t.Errorf("got %q, want %s", got, variable)
			}
		}
	})
}

func TestOnlyChoicesThatReachTheUsersScreenAreOverridden(t *testing.T) {
	runtime := t.TempDir()
	if err := os.WriteFile(filepath.Join(runtime, "wayland-0"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	desktop := map[string]string{"DISPLAY": ":7", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": "xcb", "GDK_BACKEND": "x11"}
	for given, want := range map[string]string{
		"DISPLAY=:0": "DISPLAY=:7 QT_QPA_PLATFORM GDK_BACKEND WAYLAND_DISPLAY",
		"WAYLAND_DISPLAY=w QT_QPA_PLATFORM=offscreen":       "QT_QPA_PLATFORM=offscreen GDK_BACKEND=x11 WAYLAND_DISPLAY=",
		"XDG_RUNTIME_DIR=" + runtime:                        "QT_QPA_PLATFORM=xcb WAYLAND_DISPLAY=",
		"WAYLAND_SOCKET=5 XDG_SESSION_TYPE=wayland":         "WAYLAND_SOCKET XDG_SESSION_TYPE=x11 GDK_BACKEND=x11",
		"QT_QPA_PLATFORM=wayland-egl;vnc:size=1x1":          "QT_QPA_PLATFORM=vnc:size=1x1",
		"QT_QPA_PLATFORM=linuxfb GDK_BACKEND=wayland,*":     "QT_QPA_PLATFORM=xcb GDK_BACKEND=x11",
		"SDL_VIDEODRIVER=dummy SDL_VIDEO_DRIVER=KMSDRM":     "SDL_VIDEODRIVER=dummy SDL_VIDEO_DRIVER=x11",
		"MOZ_ENABLE_WAYLAND=1 EGL_PLATFORM=surfaceless":     "MOZ_ENABLE_WAYLAND=0 EGL_PLATFORM=surfaceless",
		"ELECTRON_OZONE_PLATFORM_HINT=auto GDK_BACKEND=x11": "ELECTRON_OZONE_PLATFORM_HINT=x11 GDK_BACKEND=x11",
	} {
		check(t, desktop, given, want)
	}
	check(t, nil, "QT_QPA_PLATFORM=wayland WAYLAND_SOCKET=5", "QT_QPA_PLATFORM=wayland WAYLAND_SOCKET=5")
}

func TestALoopbackBrowserBypassesTheProxy(t *testing.T) {
	const added = "127.0.0.1,localhost"
	for given, want := range map[string]string{
		"NO_PROXY=a":                         "NO_PROXY=a no_proxy",
		"Http_Proxy=p":                       "no_proxy=" + added + " NO_PROXY=" + added,
		"ALL_PROXY=p NO_PROXY=a,":            "no_proxy=a," + added + " NO_PROXY=a," + added,
		"http_proxy=p no_proxy=a NO_PROXY=b": "no_proxy=a," + added + " NO_PROXY=b," + added,
		"http_proxy=p NO_PROXY=*":            "no_proxy=* NO_PROXY=*",
		"https_proxy=p no_proxy=localhost":   "no_proxy=localhost,127.0.0.1",
	} {
		check(t, map[string]string{"OFFSTAGE_CDP_URL": "http://127.0.0.1:1/secret"}, given, want)
	}
	check(t, map[string]string{"OFFSTAGE_CDP_URL": "https://broker.example/secret"}, "https_proxy=p", "no_proxy NO_PROXY")
	check(t, nil, "http_proxy=p", "no_proxy NO_PROXY")
}

func TestAWaylandDesktopOverridesChoicesOfAnotherDisplay(t *testing.T) {
	desktop := map[string]string{"WAYLAND_DISPLAY": "/lease/w", "DISPLAY": ":1", "SWAYSOCK": "/lease/ipc", "I3SOCK": "", "DBUS_SESSION_BUS_ADDRESS": "ours"}
	for given, want := range map[string]string{
		"WAYLAND_DISPLAY=w WAYLAND_SOCKET=5 SWAYSOCK=s I3SOCK=s": "WAYLAND_DISPLAY=/lease/w WAYLAND_SOCKET SWAYSOCK=/lease/ipc I3SOCK",
		"GDK_BACKEND=x11 QT_QPA_PLATFORM=eglfs EGL_PLATFORM=x11": "GDK_BACKEND=wayland,x11 QT_QPA_PLATFORM=wayland;xcb EGL_PLATFORM",
		"QT_QPA_PLATFORM=offscreen SDL_VIDEODRIVER=dummy":        "QT_QPA_PLATFORM=offscreen SDL_VIDEODRIVER=dummy",
		"QT_QPA_PLATFORM=vnc:size=1x1 MOZ_ENABLE_WAYLAND=0":      "QT_QPA_PLATFORM=vnc:size=1x1 MOZ_ENABLE_WAYLAND=1",
		"QT_QPA_PLATFORM=minimal GDK_BACKEND=broadway,x11":       "QT_QPA_PLATFORM=minimal GDK_BACKEND=broadway,x11",
		"QT_QPA_PLATFORM=minimalegl":                             "QT_QPA_PLATFORM=wayland;xcb",
		"QT_QPA_PLATFORM=wayland-egl XDG_SESSION_TYPE=tty":       "QT_QPA_PLATFORM=wayland-egl XDG_SESSION_TYPE=wayland",
	} {
		check(t, desktop, given, want)
	}
	check(t, map[string]string{"WAYLAND_DISPLAY": "/lease/w", "DISPLAY": ""}, "DISPLAY=:0", "DISPLAY")
}

func TestALeasesBrowserHidesAnOuterOneOfAnotherEngine(t *testing.T) {
	check(t, map[string]string{"OFFSTAGE_BIDI_WS": "inner"}, "OFFSTAGE_CDP_WS=outer", "OFFSTAGE_BIDI_WS=inner OFFSTAGE_CDP_WS")
	check(t, map[string]string{"OFFSTAGE_CDP_WS": "inner"}, "OFFSTAGE_BIDI_WS=outer", "OFFSTAGE_CDP_WS=inner OFFSTAGE_BIDI_WS")
	check(t, nil, "OFFSTAGE_BIDI_WS=outer", "OFFSTAGE_BIDI_WS=outer")
}
