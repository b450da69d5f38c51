// Package git finds the branch that is checked out in a folder. It reads git's files, because running git for every
// lease at every status would be slow.
package git

import (
	"io"
	"os"
	"path/filepath"
	"strings"
)

const shortCommit = 7

// Branch returns the branch that is checked out in dir or a folder above it, or the abbreviated commit if there is
// no branch. It returns "" outside a repository.
func Branch(dir string) string {
	for ; filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		repository := filepath.Join(dir, ".git")
		if linked, ok := strings.CutPrefix(firstLine(repository), "gitdir: "); ok { // a worktree or a submodule
			if repository = linked; !filepath.IsAbs(linked) {
				repository = filepath.Join(dir, linked)
			}
		}
		head := firstLine(filepath.Join(repository, "HEAD"))
		if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok {
			return strings.TrimPrefix(branch, ".invalid") // a reftable repository keeps its real HEAD elsewhere
		} else if head != "" || dir == filepath.Dir(dir) {
			return head[:min(len(head), shortCommit)]
		}
	}
	return ""
}

func firstLine(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4096))
	line, _, _ := strings.Cut(string(start), "\n")
	return strings.TrimSpace(line)
}
