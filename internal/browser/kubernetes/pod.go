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
)

// The names by which a template's parts are found.
const (
	containerName = "browser"
	portName      = "cdp"
	volumeName    = "profile"
)

var errDeleted = errors.New("its Pod was deleted")

// pod is as much of a Pod as the allocator reads. One that has been shared is never changed.
type pod struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Containers []struct {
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

// surface has no Endpoint until the Pod has an address.
func (p *pod) surface() browser.Surface {
	s := browser.Surface{ID: p.Labels[image.SurfaceLabel], Profile: p.Annotations[image.ProfileLabel], Handle: browser.Handle{Ref: string(p.UID)}}
	for _, c := range p.Spec.Containers {
		for _, port := range c.Ports {
			if port.Name == portName && p.Status.PodIP != "" {
				s.Endpoint = "http://" + net.JoinHostPort(p.Status.PodIP, strconv.Itoa(port.ContainerPort))
			}
		}
	}
	return s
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

// ended returns why the Pod's browser has ended, or is about to.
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
			return fmt.Errorf("its container %s exited with status %d: %s", c.Name, end.ExitCode, image.LastWords(end.Message))
		}
	}
	if p.Status.Phase == "Failed" {
		return fmt.Errorf("its Pod failed: %s", cmp.Or(p.Status.Message, p.Status.Reason))
	}
	return nil
}

// doomed returns why the Pod will not become ready, or not until somebody mends it.
func (p *pod) doomed() error {
	for _, c := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		if wait := c.State.Waiting; wait != nil {
			switch wait.Reason {
			case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
				return fmt.Errorf("its node cannot get the image %s; push deploy/browser's to a registry, and name it with --kubernetes-image: %s", c.Image, wait.Message)
			case "CreateContainerConfigError":
				return fmt.Errorf("its container %s cannot be made: %s", c.Name, wait.Message)
			}
		}
	}
	return p.ended()
}

// unschedulable is not doomed: a node may be on its way, or another Pod about to go.
func (p *pod) unschedulable() error {
	if c := p.condition("PodScheduled"); c.Status == metav1.ConditionFalse {
		return fmt.Errorf("its Pod is unschedulable: %s", c.Message)
	}
	return nil
}

// delay says what a Pod that is not ready is waiting for.
func (p *pod) delay() error {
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
