package local

import (
	"os"
	"path/filepath"
)

// leaseLink returns the path of a link to the lease's folder. A spare browser starts before its lease exists, and
// Chromium reads its download folder only at startup. So the download folder is set to a path through this link, and
// the link is created when the lease is granted.

func (s scratch) leaseLink() string { return filepath.Join(string(s), "lease") }

func (s scratch) downloads() string { return filepath.Join(s.leaseLink(), "Downloads") }

// redirectDownloads sets a throwaway's download folder. It keeps the other preferences, which a copy of a profile has.
func (s scratch) redirectDownloads(data string) error {
	return editPreferences(data, func(p preferences) {
		p.group("download")["default_directory"], p.group("savefile")["default_directory"] = s.downloads(), s.downloads()
	})
}

// forgetDownloadFolder undoes redirectDownloads.
func (p preferences) forgetDownloadFolder() {
	delete(p.group("download"), "default_directory")
	delete(p.group("savefile"), "default_directory")
}

// DownloadUnder implements [browser.Downloader].
func (a *Allocator) DownloadUnder(surface, dir string) error {
	link := a.scratchOf(surface).leaseLink()
	if target, _ := os.Readlink(link); target == dir { // the lease was restored after a restart
		return nil
	}
	if err := os.RemoveAll(link); err != nil {
		return err
	}
	return linkFolder(dir, link)
}
