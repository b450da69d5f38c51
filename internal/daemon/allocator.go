package daemon

import (
	"errors"
	"fmt"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/docker"
	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/browser/hostagent"
	"github.com/offstage-dev/offstage/internal/browser/kubernetes"
	"github.com/offstage-dev/offstage/internal/browser/local"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/browser/static"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/home"
)

// identity formats the settings that determine where a broker's browsers run. The result is stored with each
// browser, so its format must not change.
func identity(s config.Settings) string {
	flags := "--allocator " + s.Allocator
	with := func(name, value string) {
		if value != "" {
			flags += " --" + s.Allocator + "-" + name + " " + value
		}
	}
	switch s.Allocator {
	case config.Host:
		with("endpoint", s.HostEndpoint)
	case config.Static:
		with("endpoint", s.StaticEndpoint)
	case config.Docker:
		with("host", docker.Address(s.Docker.Host))
		with("owner", s.DockerOwner())
	case config.Kubernetes:
		owner, _ := s.KubernetesOwner() // opening the allocator reports this error
		with("namespace", s.Kubernetes.Namespace)
		with("owner", owner)
	}
	return flags
}

// checkSuccessor refuses a restart after which the next broker could not manage the running browsers. The
// process that requests a restart has already replaced our saved settings with the next broker's, so a
// refusal saves ours again.
func checkSuccessor(b *broker.Broker, paths home.Paths, ours config.Given) error {
	given, ok := config.Recall(paths)
	next, err := config.Load(paths, given)
	if !ok || err != nil { // the settings may be for a later version, which makes its own check
		return nil //nolint:nilerr // as above
	}
	refusal := b.CheckSuccessor(identity(next))
	if refusal != nil && !errors.Is(refusal, lease.ErrStopping) {
		_ = config.Remember(paths, ours)
		return refusal
	}
	return nil
}

// checkAllocator finds the mistakes in the allocator's settings that can be found without opening it. A standby that has
// one must not become ready, or a rolling update would replace every working broker.
func checkAllocator(s config.Settings) error {
	if s.Allocator != config.Kubernetes {
		return nil
	}
	if _, err := s.KubernetesOwner(); err != nil {
		return err
	}
	return kubernetes.CheckTemplate(s.Kubernetes.Template)
}

// driver returns the driver for a browser's engine.
func driver(s spec.Spec) browser.Driver {
	if s.Engine == spec.Firefox {
		return firefox.Driver{}
	}
	return devtools.Driver{}
}

// allocator returns a function that opens the allocator selected by the settings.
func allocator(s config.Settings) browser.Opener {
	return func(host browser.Host) (browser.Allocator, error) {
		switch s.Allocator {
		case config.Local:
			return local.Open(local.Options{
				Paths: s.Paths, Path: s.BrowserPath, Catalog: s.Rules.Catalog, XvfbPath: s.XvfbPath, Prefix: s.Rules.Prefix, IdleTTL: s.Rules.IdleTTL,
				Cookies: devtools.Driver{}, FirefoxPath: s.FirefoxPath,
			}, host)
		case config.Host:
			return hostagent.Open(hostagent.Options{
				Endpoint: s.HostEndpoint, Token: s.HostToken, State: s.Paths.State, StartTimeout: s.Rules.StartTimeout,
			}, host), nil
		case config.Static:
			return static.Open(s.StaticEndpoint, host), nil
		case config.Docker:
			d := s.Docker
			return docker.Open(docker.Options{
				Host: d.Host, Owner: s.DockerOwner(), Image: d.Image, Port: d.Port, ProfileDir: d.ProfileDir, Network: d.Network,
				Memory: d.Memory, CPUs: d.CPUs, Env: d.Env, Catalog: s.Rules.Catalog, StartTimeout: s.Rules.StartTimeout,
				MemoryChosen: d.MemoryChosen, CPUsChosen: d.CPUsChosen,
			}, host)
		case config.Kubernetes:
			owner, err := s.KubernetesOwner()
			if err != nil {
				return nil, err
			}
			k := s.Kubernetes
			return kubernetes.Open(kubernetes.Options{
				Config: k.Config, Namespace: k.Namespace, Owner: owner, Image: k.Image, Template: k.Template,
				Catalog: s.Rules.Catalog, StartTimeout: s.Rules.StartTimeout,
			}, host)
		default:
			return nil, fmt.Errorf("there is no allocator %q", s.Allocator)
		}
	}
}
