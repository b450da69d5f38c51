package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/rig"
)

const module = "github.com/offstage-dev/offstage/"

// list runs go list at the repository's root, and returns the words that it prints.
func list(t *testing.T, system string, args ...string) []string {
	t.Helper()
	var said strings.Builder
	cmd := exec.Command("go", append([]string{"list", "-e"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = rig.Root(), append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), &said
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %q: %v\n%s", args, err, &said)
	}
	return strings.Fields(string(out))
}

// The command line is on every launch's path, where each of these costs up to 1.5 ms.
func TestTheCommandLineLinksNothingHeavy(t *testing.T) {
	t.Parallel()
	heavy := []string{
		"net/http", "database/sql", "modernc.org", "github.com/jackc", "github.com/pressly", "github.com/prometheus",
		module + "internal/broker", module + "internal/store",
	}
	for _, system := range []string{"linux", "darwin", "windows"} {
		linked := list(t, system, "-deps", "./cmd/offstage")
		if !slices.Contains(linked, module+"client") {
			t.Fatalf("these cannot be the command line's packages on %s: %q", system, linked)
		}
		for _, pkg := range linked {
			if slices.ContainsFunc(heavy, func(h string) bool { return strings.HasPrefix(pkg+"/", h+"/") }) {
				t.Errorf("cmd/offstage links %s on %s; leave that work to the broker", pkg, system)
			}
		}
	}
}

// Scenarios and the simulator can stand in for the world only while the machine touches none of it.
func TestTheLeaseMachineIsPure(t *testing.T) {
	t.Parallel()
	pure := []string{
		"bytes", "cmp", "container/heap", "container/list", "errors", "fmt", "iter", "maps", "math", "regexp",
		"slices", "sort", "strconv", "strings", "time", "unicode", "unicode/utf8", "github.com/tidwall/btree",
	}
	impure := []string{
		"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.AfterFunc", "time.Tick",
		"time.NewTimer", "time.NewTicker", "fmt.Print", "fmt.Printf", "fmt.Println",
	}
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`
	for _, name := range list(t, "linux", "-deps", "-f", ownFiles, "./internal/lease") {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, filepath.Join(rig.Root(), strings.TrimPrefix(name, module)), nil, 0)
		rig.Check(t, err)
		for node := range ast.Preorder(file) {
			at := files.Position(node.Pos())
			switch node := node.(type) {
			case *ast.ImportSpec:
				if path := strings.Trim(node.Path.Value, `"`); !strings.HasPrefix(path, module) && !slices.Contains(pure, path) {
					t.Errorf("%s: %s is not known to be free of I/O", at, path)
				}
			case *ast.GoStmt:
				t.Errorf("%s: the machine starts a goroutine", at)
			case *ast.SelectorExpr:
				if pkg, ok := node.X.(*ast.Ident); ok && slices.Contains(impure, pkg.Name+"."+node.Sel.Name) {
					t.Errorf("%s: the machine uses %s.%s", at, pkg.Name, node.Sel.Name)
				}
			}
		}
	}
}
