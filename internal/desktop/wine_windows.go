//go:build wine

package desktop

import "github.com/offstage-dev/offstage/internal/win32"

func init() { system = wineStation{} }

// wineStation allows for Wine parting a desktop from its name a second after the
// last program has left, held or not. The next program gets a new one of that name.
type wineStation struct{ windowStation }

func (w wineStation) Owners(name string, _ win32.Desktop) []int {
	current, err := win32.OpenDesktop(name)
	if err != nil {
		return nil
	}
	defer current.Close()
	return w.windowStation.Owners(name, current)
}
