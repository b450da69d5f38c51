package proc

import (
	"maps"
	"os"
	"os/exec"
	"slices"
)

// Environ returns this process's environment with some variables set. Later sets beat earlier ones.
func Environ(sets ...map[string]string) []string {
	env := os.Environ()
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			env = append(env, name+"="+set[name])
		}
	}
	return (&exec.Cmd{Env: env}).Environ() // which drops repeats by the OS's own rule
}
