package logfile

import "os"

// cutOver is the size above which the log becomes <path>.1.
const cutOver = 1 << 20

// file is the log on disk, which brokers on other pipes may share.
type file struct {
	path   string
	handle *os.File // nil while it is closed
}

func (f *file) open() (err error) {
	if f.handle == nil {
		f.handle, err = openToAppend(f.path)
	}
	return err
}

func (f *file) close() {
	_ = f.handle.Close()
	f.handle = nil
}

// rest comes between writes.
func (f *file) rest() {
	if !staysOpen {
		f.close()
	}
}

// makeRoom opens the file, cut over if it was full, and says how many bytes it has left.
func (f *file) makeRoom() (int64, error) {
	if err := f.open(); err != nil {
		return 0, err
	}
	if info, err := f.handle.Stat(); err == nil && info.Size() <= cutOver {
		return cutOver - info.Size(), nil
	}
	f.close()
	// Another broker may have cut it over already.
	if info, err := os.Stat(f.path); err == nil && info.Size() > cutOver {
		_ = os.Rename(f.path, f.path+".1")
	}
	return 0, f.open() // the next write measures it
}
