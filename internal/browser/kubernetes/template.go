package kubernetes

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

//go:embed template.yaml
var defaultTemplate []byte

const (
	podKind   = "Pod"
	claimKind = "PersistentVolumeClaim"
)

type object = map[string]any

// template holds one Pod and one PersistentVolumeClaim, keyed by kind.
type template map[string]object

func readTemplate(path string) (template, error) {
	t := template{podKind: {}, claimKind: {}}
	err := t.add(defaultTemplate)
	if err != nil || path == "" {
		return t, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := t.add(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	spec, _ := t[podKind]["spec"].(object)
	container := named(spec["containers"], containerName)
	if named(container["ports"], portName) == nil || named(container["volumeMounts"], volumeName) == nil {
		return nil, fmt.Errorf("%s: the Pod must keep its container %q, with the port %q and the volume mount %q", path, containerName, portName, volumeName)
	}
	return t, nil
}

func (t template) add(text []byte) error {
	documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for {
		var document object
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if kind, _ := document["kind"].(string); t[kind] != nil {
			overlay(t[kind], document)
		} else if document != nil {
			return fmt.Errorf("each document needs the kind %s or %s", podKind, claimKind)
		}
	}
}

// overlay merges over into under, much as kubectl patch does, and returns the result. It may modify under. Maps are
// merged by key, and lists of named items by name. A null removes a key, and any other value replaces the old one.
func overlay(under, over any) any {
	switch over := over.(type) {
	case object:
		merged, ok := under.(object)
		if !ok {
			merged = object{}
		}
		for key, value := range over {
			if merged[key] = overlay(merged[key], value); value == nil {
				delete(merged, key)
			}
		}
		return merged
	case []any:
		merged, _ := under.([]any)
		if len(over) == 0 || slices.ContainsFunc(over, func(item any) bool { return nameOf(item) == "" }) {
			return over
		}
		for _, item := range over {
			if same := named(under, nameOf(item)); same != nil {
				overlay(same, item)
			} else {
				merged = append(merged, item)
			}
		}
		return merged
	}
	return over
}

func nameOf(item any) string {
	fields, _ := item.(object)
	name, _ := fields["name"].(string)
	return name
}

// named returns the item of list that has the given name, or nil.
func named(list any, name string) object {
	items, _ := list.([]any)
	for _, item := range items {
		if nameOf(item) == name {
			return item.(object)
		}
	}
	return nil
}

// fill returns a copy of the template's object of the given kind, with the broker's own fields merged into it.
func (t template) fill(kind, name, profile string, labels, spec object) *unstructured.Unstructured {
	filled := runtime.DeepCopyJSON(t[kind])
	overlay(filled, object{
		// The profile's name goes in an annotation, because it may contain characters that a label's value may not.
		"metadata": object{"name": name, "namespace": nil, "labels": labels, "annotations": object{image.ProfileLabel: profile}},
		"spec":     spec,
	})
	return &unstructured.Unstructured{Object: filled}
}

func (t template) claimFor(profile, owner string) *unstructured.Unstructured {
	return t.fill(claimKind, image.VolumeName(owner, profile), profile, object{image.OwnerLabel: owner}, object{})
}

func (t template) podFor(s browser.Surface, opts Options) *unstructured.Unstructured {
	var env []any
	values := image.Env(s, opts.Catalog)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, object{"name": name, "value": strings.ReplaceAll(values[name], "$", "$$")}) // the kubelet expands $(NAME)
	}
	container := object{"name": containerName, "env": env}
	if opts.Image != "" {
		container["image"] = opts.Image
	}
	volume := object{"name": volumeName, "emptyDir": object{}}
	if s.Profile != "" {
		volume = object{"name": volumeName, "persistentVolumeClaim": object{"claimName": image.VolumeName(opts.Owner, s.Profile)}}
	}
	// Never restart the container: the holder's pages would be lost without anybody being told.
	spec := object{"restartPolicy": "Never", "containers": []any{container}, "volumes": []any{volume}}
	return t.fill(podKind, image.Name(opts.Owner, s), s.Profile, object{image.OwnerLabel: opts.Owner, image.SurfaceLabel: s.ID}, spec)
}
