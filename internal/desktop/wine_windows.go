//go:build wine

package desktop

import "github.com/offstage-dev/offstage/internal/win32"

func init() { system = wineStation{} }

// wineStation allows for Wine parting a desktop from its name a second after the
// last program has left, held or not. The next program gets a new one of that name.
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
