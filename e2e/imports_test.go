package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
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
		"net/http", "database/sql", "modernc.org", "github.com/jackc", "github.com/pressly", "github.com/prometheus", "github.com/modelcontextprotocol",
		module + "internal/broker", module + "internal/lease", module + "internal/store",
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

// Data flows one way: front door, broker, lease, effects. Nothing imports what is before it in this list.
func TestImportsFlowOneWay(t *testing.T) {
	t.Parallel()
	layers := [][]string{
		{"cmd", "offstagetest"},
		{"internal/cli", "internal/daemon"},
		{"internal/mcp"},
		{"internal/run", "internal/cli/shutdown", "internal/cli/doctor", "internal/remote", "internal/config"},
		{"client", "internal/server"},
		{"internal/daemon/metrics"},
		{"internal/broker"},
		{"internal/store"},
		{"internal/lease", "internal/browser"},
		{"internal/desktop", "internal/system/port", "internal/broker/logfile", "internal/server/signin"},
		{"internal/shim", "internal/system/frozen", "internal/system/claim", "internal/system/peer"},
		{"internal/system/ipc", "internal/system/proc", "internal/system/home", "internal/system/hint"},
		{"protocol", "internal/util", "internal/system/win32"},
	}
	// Neighbours in a layer that must still keep apart, as the importer and what it must not import.
	barred := [][2]string{
		{"internal/browser", "internal/lease"}, {"client", "internal/server"}, {"internal/server", "client"},
		{"internal/server", "internal/store"}, {"internal/broker", "internal/store"}, {"internal/broker", "internal/browser/devtools"},
	}
	for _, allocator := range []string{"local", "docker", "kubernetes", "hostagent", "static"} {
		barred = append(barred, [2]string{"internal/broker", "internal/browser/" + allocator})
	}
	under := func(pkg, dir string) bool { return strings.HasPrefix(pkg+"/", module+dir+"/") }
	layerOf := func(pkg string) int {
		// A package is in the layer of the nearest folder that is listed.
		for dir := strings.TrimPrefix(pkg, module); dir != "."; dir = path.Dir(dir) {
			if layer := slices.IndexFunc(layers, func(dirs []string) bool { return slices.Contains(dirs, dir) }); layer >= 0 {
				return layer
			}
		}
		t.Fatalf("%s is shipped, and has no layer", pkg)
		return -1
	}
	const edges = `{{if and .Module .Module.Main}}{{range .Imports}}{{$.ImportPath}}>{{.}} {{end}}{{end}}`
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, edge := range list(t, system, "-deps", "-f", edges, "./cmd/...", "./offstagetest") {
			from, to, _ := strings.Cut(edge, ">")
			if strings.HasPrefix(to, module) && (layerOf(to) < layerOf(from) ||
				slices.ContainsFunc(barred, func(pair [2]string) bool { return under(from, pair[0]) && under(to, pair[1]) })) {
				t.Errorf("on %s, %s imports %s", system, from, to)
			}
		}
	}
}

// Scenarios and the simulator can stand in for the world only while the machine touches none of it.
func TestTheLeaseMachineIsPure(t *testing.T) {
	t.Parallel()
	pure := []string{
		"bytes", "cmp", "container/heap", "container/list", "crypto/sha256", "encoding/json", "errors", "fmt", "iter", "maps", "math", "net/netip", "net/url", "regexp",
		"slices", "sort", "strconv", "strings", "sync", "time", "unicode", "unicode/utf8", "github.com/tidwall/btree",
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
				if pkg := strings.Trim(node.Path.Value, `"`); !strings.HasPrefix(pkg, module) && !slices.Contains(pure, pkg) {
					t.Errorf("%s: %s is not known to be free of I/O", at, pkg)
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
