package local

import "golang.org/x/sys/unix"

// minMemoryRoom is far more than a data folder needs. Chromium derives each site's storage quota from the file system
// that its data folder is on, and evicts sites' data when that is nearly full.
const minMemoryRoom = 2 << 30

// memoryRoot returns a memory file system with enough room, or "".
func memoryRoot() string {
	const root = "/dev/shm"
	var fs unix.Statfs_t
	if unix.Statfs(root, &fs) != nil || fs.Type != unix.TMPFS_MAGIC || fs.Bavail*uint64(fs.Bsize) < minMemoryRoom {
		return ""
	}
	return root
}
