//go:build wine

package desktop

import "github.com/offstage-dev/offstage/internal/system/win32"

func init() { system = wineStation{} }

// wineStation works around a difference in Wine. A second after the last program leaves a desktop, Wine detaches
// the desktop from its name, even if a handle on it is open. The next program then gets a new desktop of that
// name, so windows have to be looked up by name.
type wineStation struct{ windowStation }

func (w wineStation) Create(name string) (handle, error) {
	held, err := w.windowStation.Create(name)
	return byName{held, name}, err
}

func (w wineStation) Open(name string) (handle, error) {
	held, err := w.windowStation.Open(name)
	return byName{held, name}, err
}

type byName struct {
	handle
	name string
}

func (b byName) Owners() []int {
	current, err := win32.OpenDesktop(b.name)
	if err != nil {
		return nil
	}
	defer current.Close()
	return current.Owners()
}
