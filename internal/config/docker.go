package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
)

// DockerSettings holds the settings for --allocator docker.
type DockerSettings struct {
	Host, Owner, Image, ProfileDir, Network string

	Port   int
	Memory int64
	CPUs   float64
	Env    []string

	MemoryChosen, CPUsChosen bool // the limit is not the default
}

var dockerSettings = []setting{
	{name: "docker-host", value: "URL", help: "the engine of Docker or Podman (default: DOCKER_HOST, or Docker's usual socket)", alias: "DOCKER_HOST",
		set: func(s *Settings, v string) error { s.Docker.Host = v; return nil }},
	{name: "docker-image", value: "IMAGE", defaultValue: "offstage-browser", help: "the browser's image",
		set: func(s *Settings, v string) error { return word(&s.Docker.Image, v) }},
	{name: "docker-port", value: "PORT", defaultValue: "9222", help: "where the image serves CDP",
		set: func(s *Settings, v string) error { return number(&s.Docker.Port, v, 1, 65535) }},
	{name: "docker-profile-dir", value: "DIR", defaultValue: "/profile", help: "where the image keeps its profile",
		set: func(s *Settings, v string) error {
			if s.Docker.ProfileDir = v; !path.IsAbs(v) {
				return errors.New("it must be a full path in the container")
			}
			return nil
		}},
	{name: "docker-memory", value: "SIZE", defaultValue: "2g", help: "the most memory for a container, or none", set: setDockerMemory},
	{name: "docker-cpus", value: "N", defaultValue: "2", help: "the most CPUs for a container, or none", set: setDockerCPUs},
	{name: "docker-env", value: "NAME=VALUE", help: "one more variable for every container (repeatable)", repeatable: true,
		set: func(s *Settings, v string) error {
			if s.Docker.Env = append(s.Docker.Env, v); strings.Index(v, "=") < 1 {
				return errors.New("it must be NAME=VALUE")
			}
			return nil
		}},
	{name: "docker-network", value: "NAME", help: "the containers' network, if not the engine's default",
		set: func(s *Settings, v string) error {
			if v == "host" || v == "none" || strings.HasPrefix(v, "container:") {
				return errors.New("it must be a network from which a port can be published on loopback")
			}
			return word(&s.Docker.Network, v)
		}},
	{name: "docker-owner", value: "NAME", help: "marks this broker's containers and volumes (default: made from its state folder's path)",
		set: func(s *Settings, v string) error { return owner(&s.Docker.Owner, v) }},
}

// DockerOwner returns the value of --docker-owner, or else a name derived from this broker's state folder.
func (s Settings) DockerOwner() string {
	if s.Docker.Owner != "" {
		return s.Docker.Owner
	}
	return ownerFrom(s.Paths.State)
}

func ownerFrom(location string) string {
	sum := sha256.Sum256([]byte(location))
	return fmt.Sprintf("offstage-%x", sum[:6])
}

// ownerPattern limits an owner's length, because the owner and a profile's key together must fit in a
// 63-character host name.
var ownerPattern = text.Pattern(`^[a-z0-9]([-a-z0-9]{0,19}[a-z0-9])?$`)

func owner(into *string, v string) error {
	if *into = v; !ownerPattern().MatchString(v) {
		return errors.New("it must be 1 to 21 of a-z, 0-9 and inner hyphens")
	}
	return nil
}

func word(into *string, v string) error {
	if *into = v; v == "" || strings.ContainsAny(v, " \t\n") {
		return errors.New("it must be a name, with no spaces")
	}
	return nil
}

var sizePattern = text.Pattern(`^([0-9]{1,6}(?:\.[0-9]+)?)([mg])i?b?$`)

func setDockerMemory(s *Settings, v string) error {
	s.Docker.Memory = 0
	if parts := sizePattern().FindStringSubmatch(strings.ToLower(v)); parts != nil {
		n, _ := strconv.ParseFloat(parts[1], 64)
		s.Docker.Memory = int64(n * map[string]float64{"m": 1 << 20, "g": 1 << 30}[parts[2]])
	}
	if s.Docker.Memory < 6<<20 && v != "none" { // 6 MB is the engine's minimum
		return errors.New("it must be none, or a size from 6m, such as 512m or 2g")
	}
	return nil
}

func setDockerCPUs(s *Settings, v string) error {
	s.Docker.CPUs, _ = strconv.ParseFloat(v, 64)
	if sane := s.Docker.CPUs >= 0.01 && s.Docker.CPUs <= 1024; !sane && v != "none" {
		return errors.New("it must be none, or a number from 0.01 to 1024")
	}
	return nil
}
