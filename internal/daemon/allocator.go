package daemon

import (
	"errors"
	"fmt"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/docker"
	"github.com/offstage-dev/offstage/internal/browser/hostagent"
	"github.com/offstage-dev/offstage/internal/browser/kubernetes"
	"github.com/offstage-dev/offstage/internal/browser/local"
	"github.com/offstage-dev/offstage/internal/browser/static"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/lease"
)

// identity spells the settings that say where a broker's browsers are. It is stored with each, so its form must not change.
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
		owner, _ := s.KubernetesOwner() // without one the allocator does not open
		with("namespace", s.Kubernetes.Namespace)
		with("owner", owner)
	}
	return flags
}

// checkSuccessor refuses a restart that would strand browsers. Whoever asks for one has
// left the next broker's settings in place of ours, so a refusal puts ours back.
func checkSuccessor(b *broker.Broker, paths home.Paths, ours config.Given) error {
	given, ok := config.Recall(paths)
	next, err := config.Load(paths, given)
	if !ok || err != nil { // they may be a later version's, which will see to its own safety
		return nil //nolint:nilerr // as above
	}
	refusal := b.CheckSuccessor(identity(next))
	if refusal != nil && !errors.Is(refusal, lease.ErrStopping) {
		_ = config.Remember(paths, ours)
		return refusal
	}
	return nil
}

// allocator returns what opens the allocator that the settings name.
func allocator(s config.Settings) browser.Opener {
	return func(host browser.Host) (browser.Allocator, error) {
		switch s.Allocator {
		case config.Local:
			return local.Open(local.Options{
				Paths: s.Paths, Path: s.BrowserPath, Args: s.BrowserArgs, XvfbPath: s.XvfbPath, Prefix: s.Rules.Prefix, IdleTTL: s.Rules.IdleTTL,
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
				Memory: d.Memory, CPUs: d.CPUs, Env: d.Env, Args: s.BrowserArgs, StartTimeout: s.Rules.StartTimeout,
			}, host)
		case config.Kubernetes:
			owner, err := s.KubernetesOwner()
			if err != nil {
				return nil, err
			}
			k := s.Kubernetes
			return kubernetes.Open(kubernetes.Options{
				Config: k.Config, Namespace: k.Namespace, Owner: owner, Image: k.Image, Template: k.Template,
				Args: s.BrowserArgs, StartTimeout: s.Rules.StartTimeout,
			}, host)
		default:
			return nil, fmt.Errorf("there is no allocator %q", s.Allocator)
		}
	}
}
