package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
)

// KubernetesSettings holds the settings for --allocator kubernetes.
type KubernetesSettings struct {
	Config, Namespace, Owner, Image, Template string
}

var namespacePattern = text.Pattern(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

var kubernetesSettings = []setting{
	{name: "kubernetes-config", value: "FILE", help: "the kubeconfig (default: KUBECONFIG, ~/.kube/config, or the broker's own Pod's account)",
		alias: "KUBECONFIG", resolve: eachAbsolute,
		set: func(s *Settings, v string) error { s.Kubernetes.Config = v; return nil }},
	{name: "kubernetes-namespace", value: "NAME", help: "where the browsers' Pods go, if not the kubeconfig's namespace",
		set: func(s *Settings, v string) error {
			if s.Kubernetes.Namespace = v; !namespacePattern().MatchString(v) {
				return errors.New("it must be 1 to 63 of a-z, 0-9 and inner hyphens")
			}
			return nil
		}},
	{name: "kubernetes-image", value: "IMAGE", help: "the browser's image (default: the template's, offstage-browser)",
		set: func(s *Settings, v string) error { return word(&s.Kubernetes.Image, v) }},
	{name: "kubernetes-template", value: "FILE", help: "YAML to lay over the usual Pod and volume claim", resolve: absolute,
		set: func(s *Settings, v string) error { s.Kubernetes.Template = v; return nil }},
	{name: "kubernetes-owner", value: "NAME", help: "marks this broker's Pods and claims (default: made from its host's name and state folder)",
		set: func(s *Settings, v string) error { return owner(&s.Kubernetes.Owner, v) }},
}

// KubernetesOwner returns the value of --kubernetes-owner, or else a name derived from the host name and this
// broker's state folder.
func (s Settings) KubernetesOwner() (string, error) {
	switch {
	case s.Kubernetes.Owner != "":
		return s.Kubernetes.Owner, nil
	case s.Postgres != "":
		return "", errors.New("give --kubernetes-owner with --store, so that a broker on another machine can find this one's Pods")
	}
	host, err := os.Hostname()
	return ownerFrom(host + ":" + s.Paths.State), err
}

func eachAbsolute(dir, list string) string {
	paths := filepath.SplitList(list)
	for i, path := range paths {
		paths[i] = absolute(dir, path)
	}
	return strings.Join(paths, string(filepath.ListSeparator))
}
