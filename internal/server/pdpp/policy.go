package pdpp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// presentation is a policy's engine_mode, display_backend, native_visibility and interaction_presentation.
type presentation [4]string

var policyFields = presentation{"engine_mode", "display_backend", "native_visibility", "interaction_presentation"}

// Presentations are the policies that a broker can honour. None of them needs a window shown.
type Presentations []presentation

// These are the presentations that a broker's browsers can have.
var (
	Headless = presentation{"headless", "inherited-host", "no-window", "companion"}
	OnXvfb   = presentation{"headed", "private-xvfb", "isolated-display", "companion"}
	// Concealed describes a browser on a Windows desktop that is never shown.
	Concealed = presentation{"headed", "hidden-native", "concealed", "companion"}
)

var wellFormed = Presentations{
	Headless, OnXvfb, Concealed,
	{"headed", "hidden-native", "concealed", "native"},
	{"headed", "inherited-host", "normal", "companion"},
	{"headed", "inherited-host", "normal", "native"},
	{"headed", "externally-owned", "isolated-display", "companion"},
}

func (p presentation) String() string { return strings.Join(p[:], "/") }

func invalidPolicy(subCode, format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "invalid_presentation_policy", "%s: %s", subCode, fmt.Sprintf(format, args...))
}

// check returns an error unless a request's policy is absent or is one of ps. It also returns a name for the policy.
func (ps Presentations) check(policy json.RawMessage, headless bool) (string, error) {
	if policy == nil || string(policy) == "null" {
		return "none", nil
	}
	p, err := parsePolicy(policy)
	switch {
	case err != nil:
		return "", err
	case !slices.Contains(wellFormed, p):
		return "", invalidPolicy("invalid_combination", "%s is no presentation", p)
	case headless != (p == Headless):
		return "", invalidPolicy("invalid_combination", "engine_mode is %s, but headless is %t", p[0], headless)
	case !slices.Contains(ps, p):
		return "", refuse(http.StatusUnprocessableEntity, "browser_presentation_unsupported", "this broker cannot honour %s; send no policy, or one of %v", p, ps)
	}
	return p.String(), nil
}

func parsePolicy(policy json.RawMessage) (p presentation, err error) {
	var m map[string]any
	_ = json.Unmarshal(policy, &m) // anything other than an object leaves m empty
	version, numbered := m["version"].(float64)
	if numbered && version != 1 {
		return p, invalidPolicy("unsupported_version", "only version 1 is known, not %v", version)
	}
	if !numbered || m["fallback"] != "fail-closed" || len(m) != len(policyFields)+2 {
		return p, invalidPolicy("invalid_shape", "a policy is an object with version 1, fallback fail-closed, %s and no more", strings.Join(policyFields[:], ", "))
	}
	for i, name := range policyFields {
		p[i], _ = m[name].(string)
		if !slices.ContainsFunc(wellFormed, func(known presentation) bool { return known[i] == p[i] }) {
			return p, invalidPolicy("invalid_shape", "%s is missing, or has an unknown value", name)
		}
	}
	return p, nil
}
