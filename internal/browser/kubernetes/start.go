package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

// quotaTimeout is how long create retries after exceeding a quota, which may still count objects that were just
// deleted.
const quotaTimeout = 3 * time.Second

// Start makes a Pod, and returns once its browser answers.
func (a *Allocator) Start(ctx context.Context, s browser.Surface) (_ browser.Handle, err error) {
	ctx, cancel := browser.InTime(ctx, a.opts.StartTimeout)
	defer cancel()
	fresh, err := a.prepare(ctx, s)
	if err != nil {
		a.notCreated.Add(s)
		return s.Handle, err
	}
	defer func() {
		if err != nil && fresh != "" {
			a.unused.Store(s.ID, fresh)
		}
	}()
	made, err := a.createPod(ctx, s)
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || utilnet.IsConnectionRefused(err) {
		a.notCreated.Add(s)
	}
	if err != nil {
		return s.Handle, err
	}
	if s.Handle, err = a.awaitBrowser(ctx, made); err != nil {
		return s.Handle, fmt.Errorf("the browser did not start: %w", err)
	}
	a.watch(s)
	return s.Handle, nil
}

// prepare creates the profile's claim if one is needed. It returns the UID of the new claim, or "" if it created none.
func (a *Allocator) prepare(ctx context.Context, s browser.Surface) (types.UID, error) {
	switch {
	case s.CopyOf != "":
		return "", image.ErrNoCopy
	case s.Profile != "":
		return a.openProfile(ctx, s.Profile)
	}
	return "", nil
}

func (a *Allocator) createPod(ctx context.Context, s browser.Surface) (*pod, error) {
	for {
		made, err := create(ctx, a.pods, a.template.podFor(s, a.opts))
		if err == nil {
			return toPod(made), nil
		} else if !apierrors.IsAlreadyExists(err) {
			return nil, failed("create the Pod", err)
		}
		switch p, err := a.findPod(ctx, s); {
		case err != nil:
			return nil, err
		case p == nil:
		case p.Labels[image.OwnerLabel] != a.opts.Owner:
			return nil, fmt.Errorf("the Pod %s is not this broker's: it lacks the label %s", p.Name, a.ours())
		default:
			if err := a.awaitConflictingPod(ctx, p, s); err != nil {
				return nil, err
			}
		}
	}
}

// awaitConflictingPod waits until p, which has the name that s needs, is gone. It deletes p only if p was created for
// s. A Pod of another browser is left to the broker's sweep, because it may belong to a broker that has replaced this
// one, and only the broker knows whether it still owns the store.
func (a *Allocator) awaitConflictingPod(ctx context.Context, p *pod, s browser.Surface) error {
	if a.isFor(p, s) { // p was created before the broker lost its store
		return a.remove(ctx, p)
	}
	return a.awaitGone(ctx, p)
}

func create(ctx context.Context, kind dynamic.ResourceInterface, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	creating, cancel := image.WithGracePeriod(ctx)
	defer cancel()
	for began := time.Now(); ctx.Err() == nil; {
		// Validate strictly, so that a mistake in the template is reported.
		made, err := kind.Create(creating, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		overQuota := apierrors.IsConflict(err) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
		if !overQuota || time.Since(began) > quotaTimeout || !image.Pause(ctx, quotaTimeout/10) {
			return made, err
		}
	}
	return nil, context.Cause(ctx)
}

func (a *Allocator) awaitBrowser(ctx context.Context, made *pod) (browser.Handle, error) {
	p, err := a.seen.await(ctx, made.UID, func(p *pod) bool { return p.ready() || p.fatalError() != nil })
	switch {
	case p != nil && errors.Is(err, browser.ErrLate):
		return browser.Handle{}, fmt.Errorf("%w: %w", err, p.pendingReason())
	case err != nil:
		return browser.Handle{}, err
	case p.fatalError() != nil:
		return browser.Handle{}, p.fatalError()
	}
	// Poll the browser directly. A readiness probe would give the same answer, but up to a second later.
	s := p.surface()
	alive, ended := context.WithCancelCause(ctx)
	defer ended(nil)
	go func() { ended(a.seen.awaitEnd(alive, s)) }()
	if err := image.AwaitBrowser(alive, s.Endpoint); err != nil {
		return s.Handle, err
	}
	return s.Handle, a.password.Check(alive, s, a.host.Logf)
}
