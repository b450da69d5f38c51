package local

import (
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Downloading implements [browser.DownloadWatcher]. Chromium keeps each unfinished download open in its main process,
// wherever it is saved, and whether or not a client is still connected. Only Linux can list another process's files.
func (a *Allocator) Downloading(surface string) bool {
	in := a.find(surface)
	return in != nil && in.shim != nil && hasDownloadBelow(in.shim.ID.PID, wrapperDepth)
}

// wrapperDepth is how far below its shim a browser's main process may be, because a script or a sandbox may start it.
const wrapperDepth = 3

func hasDownloadBelow(parent, depth int) bool {
	children, _ := proc.Children(parent)
	return slices.ContainsFunc(children, func(pid int) bool {
		return slices.ContainsFunc(proc.OpenFiles(pid), func(path string) bool { return strings.HasSuffix(path, ".crdownload") }) ||
			depth > 1 && hasDownloadBelow(pid, depth-1)
	})
}
