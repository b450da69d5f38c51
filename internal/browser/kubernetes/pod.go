package kubernetes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// These names identify the browser's container, port and volume in a Pod template.
const (
	containerName = "browser"
	portName      = "cdp"
	volumeName    = "profile"
)

var errDeleted = errors.New("its Pod was deleted")

// pod holds the fields of a Pod that the allocator reads. A pod must not be modified once other goroutines can see it.
type pod struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Containers []struct {
			Env []struct {
				Name  string `json:"name"`
				Value string `json:"value"`
			} `json:"env"`
			Ports []struct {
				Name          string `json:"name"`
				ContainerPort int    `json:"containerPort"`
			} `json:"ports"`
		} `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase          string             `json:"phase"`
		Reason         string             `json:"reason"`
		Message        string             `json:"message"`
		PodIP          string             `json:"podIP"`
		Conditions     []metav1.Condition `json:"conditions"`
		InitContainers []containerStatus  `json:"initContainerStatuses"`
		Containers     []containerStatus  `json:"containerStatuses"`
	} `json:"status"`

	gone bool
}

type containerStatus struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	State struct {
		Waiting    *containerState `json:"waiting"`
		Terminated *containerState `json:"terminated"`
	} `json:"state"`
}

type containerState struct {
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	ExitCode int    `json:"exitCode"`
}

func toPod(object *unstructured.Unstructured) *pod {
	p := &pod{}
	text, _ := object.MarshalJSON()
	_ = json.Unmarshal(text, p) // the server has checked its types
	return p
}

// surface returns the browser that the Pod runs. Its Endpoint is empty until the Pod has an IP address.
func (p *pod) surface() browser.Surface {
	s := browser.Surface{ID: p.Labels[image.SurfaceLabel], Profile: p.Annotations[image.ProfileLabel], Handle: browser.Handle{Ref: string(p.UID)}}
	for _, c := range p.Spec.Containers {
		for _, port := range c.Ports {
			if port.Name == portName && p.Status.PodIP != "" {
				s.Endpoint = image.Endpoint(net.JoinHostPort(p.Status.PodIP, strconv.Itoa(port.ContainerPort)), p.password())
			}
		}
	}
	return s
}

func (p *pod) password() string {
	for _, c := range p.Spec.Containers {
		for _, variable := range c.Env {
			if variable.Name == image.PasswordVariable {
				return variable.Value
			}
		}
	}
	return ""
}

func (p *pod) condition(kind string) metav1.Condition {
	for _, c := range p.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return metav1.Condition{}
}

func (p *pod) ready() bool {
	return p.condition("Ready").Status == metav1.ConditionTrue && p.Status.PodIP != ""
}

// ended returns the reason if the Pod's browser has ended or is about to end, and nil otherwise.
func (p *pod) ended() error {
	deleted := p.gone || p.DeletionTimestamp != nil
	disruption := p.condition("DisruptionTarget")
	switch {
	case p.Status.Reason == "Evicted", deleted && disruption.Status == metav1.ConditionTrue:
		return fmt.Errorf("its Pod was evicted: %s", cmp.Or(p.Status.Message, disruption.Message))
	case deleted:
		return errDeleted
	}
	for _, c := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		switch end := c.State.Terminated; {
		case end == nil, c.Name != containerName && (end.ExitCode == 0 || p.Status.Phase != "Failed"):
		case end.Reason == "OOMKilled":
			return fmt.Errorf("its container %s ran out of memory; raise its limit in --kubernetes-template", c.Name)
		case end.Message == "":
			return fmt.Errorf("its container %s exited with status %d", c.Name, end.ExitCode)
		default:
			return fmt.Errorf("its container %s exited with status %d: %s", c.Name, end.ExitCode, image.OutputTail(end.Message))
		}
	}
	if p.Status.Phase == "Failed" {
		return fmt.Errorf("its Pod failed: %s", cmp.Or(p.Status.Message, p.Status.Reason))
	}
	return nil
}

// fatalError returns the reason if the Pod cannot become ready without somebody's intervention, and nil otherwise.
func (p *pod) fatalError() error {
	for _, c := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		if wait := c.State.Waiting; wait != nil {
			switch wait.Reason {
			case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
				if mayPullLater(wait.Message) {
					continue
				}
				return fmt.Errorf("its node cannot get the image %s; push deploy/browser's to a registry, and name it with --kubernetes-image: %s", c.Image, wait.Message)
			case "CreateContainerConfigError":
				return fmt.Errorf("its container %s cannot be made: %s", c.Name, wait.Message)
			}
		}
	}
	return p.ended()
}

var (
	quoted = text.Pattern(`"[^"]*"`)
	// passingFailure matches the kubelet's own throttle, a registry's, and a registry or a network that is overloaded.
	passingFailure = text.Pattern(`(?i)QPS exceeded|too ?many ?requests|rate limit|\b50[0234] [a-z]|i/o timeout|handshake timeout|` +
		`deadline exceeded|context canceled|connection reset|unexpected EOF|server misbehaving`)
)

// mayPullLater reports whether the kubelet's next attempt to pull an image could succeed, judging by the message about
// the last one. The kubelet gives the same reason for every failure, and always tries again.
func mayPullLater(message string) bool {
	message = quoted().ReplaceAllString(message, "") // ignore the image's name
	// An older kubelet does not repeat the cause while it backs off. A fatal cause was reported before that.
	return passingFailure().MatchString(message) || message == "Back-off pulling image "
}

// unschedulable returns an error if the Pod cannot be scheduled at present. That is not fatal, because a node may be
// added or another Pod may exit.
func (p *pod) unschedulable() error {
	if c := p.condition("PodScheduled"); c.Status == metav1.ConditionFalse {
		return fmt.Errorf("its Pod is unschedulable: %s", c.Message)
	}
	return nil
}

// pendingReason returns an error that describes what a Pod that is not ready is waiting for.
func (p *pod) pendingReason() error {
	if err := p.unschedulable(); err != nil {
		return err
	}
	for _, c := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		if wait := c.State.Waiting; wait != nil {
			return fmt.Errorf("its container %s is waiting (%s); the events of the Pod %s say for what", c.Name, cmp.Or(wait.Message, wait.Reason), p.Name)
		}
	}
	return fmt.Errorf("its Pod %s is not ready", p.Name)
}
