package claim

// folderLock does nothing on Windows. There the pipe's lock file is in the state folder, and cannot be deleted while it is open.
type folderLock struct{}

func lockFolder(string) (*folderLock, error) { return &folderLock{}, nil }

func (*folderLock) isAt(string) bool { return true }

func (*folderLock) release() {}
