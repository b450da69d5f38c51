package logfile

import "os"

// rotateSize is the size above which the log is renamed to <path>.1.
const rotateSize = 1 << 20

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

// closeBetweenWrites closes the file on systems where it must not stay open while the log is idle.
func (f *file) closeBetweenWrites() {
	if !staysOpen {
		f.close()
	}
}

// makeRoom opens the file, rotates it if it is full, and returns how many more bytes fit before the next rotation.
// After a rotation it returns 0.
func (f *file) makeRoom() (int64, error) {
	if err := f.open(); err != nil {
		return 0, err
	}
	if info, err := f.handle.Stat(); err == nil && info.Size() <= rotateSize {
		return rotateSize - info.Size(), nil
	}
	f.close()
	// Another broker may have rotated the file already.
	if info, err := os.Stat(f.path); err == nil && info.Size() > rotateSize {
		_ = os.Rename(f.path, f.path+".1")
	}
	return 0, f.open() // the next call measures the new file
}
