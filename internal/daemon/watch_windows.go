package daemon

// watchFolders does nothing, since Windows lets nobody delete the pipe, the lock file or an open database.
func watchFolders([]string, func()) (stop func()) { return func() {} }
