package api

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/protocol"
)

type document struct {
	Paths      map[string]map[string]yaml.Node
	Components struct {
		Schemas map[string]struct{ Properties map[string]any }
	}
}

func readDocument(t *testing.T) (d document) {
	t.Helper()
	text, err := os.ReadFile("../../../docs/openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &d)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestOpenAPIHasEveryRouteAndItsAccess(t *testing.T) {
	documented, served := map[string]access{}, map[string]access{}
	for path, methods := range readDocument(t).Paths {
		delete(methods, "parameters")
		for method, node := range methods {
			var operation struct{ Security *[]any }
			if err := node.Decode(&operation); err != nil {
				t.Fatal(err)
			}
			a := byHeader
			if operation.Security != nil {
				a = []access{open, byHeader, byHeaderOrQuery}[len(*operation.Security)]
			}
			documented[strings.ToUpper(method)+" "+path] = a
		}
	}
	for _, r := range routes {
		served[r.pattern] = r.access
	}
	if !maps.Equal(documented, served) {
		t.Errorf("documented: %v\nserved:     %v", documented, served)
	}
}

func TestOpenAPIHasEveryField(t *testing.T) {
	schemas := readDocument(t).Components.Schemas
	for name, readFields := range map[string][]string{
		"LeaseRequest":   append(fieldsOf[protocol.LeaseRequest](), "port", "key"),
		"BrowserRequest": fieldsOf[protocol.BrowserRequest](),
		"Lease":          append(fieldsOf[broker.Timed](), "ok"),
		"User":           fieldsOf[protocol.User](),
		"Browser":        fieldsOf[protocol.Browser](),
	} {
		// Only the pipe lends a desktop that is still starting, or an open lease.
		readFields = slices.DeleteFunc(readFields, func(name string) bool { return slices.Contains([]string{"early", "starting", "open", "idle_ms"}, name) })
		slices.Sort(readFields)
		if documented := slices.Sorted(maps.Keys(schemas[name].Properties)); !slices.Equal(documented, readFields) {
			t.Errorf("%s is documented with %v, and has %v", name, documented, readFields)
		}
	}
}

func fieldsOf[T any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}
