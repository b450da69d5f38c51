// Planted shows that the lease machine's tests can fail. It builds the machine
// with one bug at a time, changing no file, and runs the scenarios and the
// simulator on it. From the repository's root:
//
//	go run ./scripts/planted [WORD]
//
// WORD picks the bugs whose name has it.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var failedSeed = regexp.MustCompile(`(seed \d+), step \d+: ([^\[\n]*)`)

func main() {
	var tried, caught, simulated int
	for _, b := range bugs {
		if len(os.Args) > 1 && !strings.Contains(b.name, os.Args[1]) {
			continue
		}
		tried++
		verdict, err := b.try()
		switch {
		case err != nil:
			fmt.Printf("FAIL %s: %v\n", b.name, err)
			continue
		case verdict == "":
			verdict = "not by the simulator"
		default:
			simulated++
		}
		caught++
		fmt.Printf("ok   %s\n       %s; %s\n", b.name, b.scenarios, verdict)
	}
	fmt.Printf("Of %d bugs, %d were caught. The simulator caught %d.\n", tried, caught, simulated)
	if tried == 0 || caught < tried {
		os.Exit(1)
	}
}

// try returns an error unless each of the bug's scenarios fails. It also returns the simulator's complaint, if
// there was one.
func (b bug) try() (string, error) {
	dir, err := os.MkdirTemp("", "planted")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := b.plant(dir)
	if err != nil {
		return "", err
	}
	test := func(pkg string, args ...string) string {
		out, _ := exec.Command("go", append([]string{"test", pkg, "-overlay", overlay, "-vet=off", "-timeout=1m"}, args...)...).CombinedOutput()
		return string(out)
	}

	// Run the scenarios one at a time, since a bug can make one panic before another has run.
	for scenario := range strings.FieldsSeq(b.scenarios) {
		out := test("./internal/lease", "-run=Scenarios/"+scenario+"$")
		if !strings.Contains(out, "--- FAIL: TestScenarios/"+scenario+" ") {
			return "", fmt.Errorf("%s did not catch it:\n%.600s", scenario, out)
		}
	}
	// The simulator stops at its first failure. A rare bug needs more seeds than an ordinary run has.
	if match := failedSeed.FindStringSubmatch(test("./internal/testing/sim", "-run=Seeds", "-seeds=10000")); match != nil {
		return match[1] + ": " + strings.TrimSpace(match[2]), nil
	}
	if b.simulator {
		return "", errors.New("the simulator did not catch it")
	}
	return "", nil
}

// plant writes the file with the bug into dir, and returns an overlay that puts it in place.
func (b bug) plant(dir string) (overlay string, err error) {
	path := filepath.Join("internal", "lease", b.file)
	source, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), b.right); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once; update bugs.go", path, b.right, n)
	}
	planted, overlay := filepath.Join(dir, b.file), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: planted}})
	return overlay, errors.Join(err,
		os.WriteFile(planted, []byte(strings.Replace(string(source), b.right, b.wrong, 1)), 0o600),
		os.WriteFile(overlay, replace, 0o600))
}
