package daemon

import (
	"fmt"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/docker"
	"github.com/offstage-dev/offstage/internal/browser/hostagent"
	"github.com/offstage-dev/offstage/internal/browser/kubernetes"
	"github.com/offstage-dev/offstage/internal/browser/local"
	"github.com/offstage-dev/offstage/internal/browser/static"
	"github.com/offstage-dev/offstage/internal/config"
)

// allocator returns what opens the allocator that the settings name.
func allocator(s config.Settings) browser.Opener {
	return func(host browser.Host) (browser.Allocator, error) {
		switch s.Allocator {
		case config.Local:
			return local.Open(local.Options{
				Paths: s.Paths, Path: s.BrowserPath, Args: s.BrowserArgs, XvfbPath: s.XvfbPath, Prefix: s.Rules.Prefix, IdleTTL: s.Rules.IdleTTL,
			}, host)
		case config.Host:
			return hostagent.Open(hostagent.Options{Endpoint: s.HostEndpoint, Token: s.HostToken, State: s.Paths.State}, host), nil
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
