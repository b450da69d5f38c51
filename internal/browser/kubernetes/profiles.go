package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
	"github.com/offstage-dev/offstage/protocol"
)

// findClaim returns a profile's volume claim, or nil if there is none. If the claim is being deleted, findClaim waits
// until it is gone.
func (a *Allocator) findClaim(ctx context.Context, profile string) (*unstructured.Unstructured, error) {
	for {
		claim, err := a.claims.Get(ctx, image.VolumeName(a.opts.Owner, profile), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil, nil
		case err != nil:
			return nil, failed("look for the profile's claim", err)
		case claim.GetLabels()[image.OwnerLabel] != a.opts.Owner:
			return nil, fmt.Errorf("the claim %s is not this broker's: it lacks the label %s", claim.GetName(), a.ours())
		case claim.GetDeletionTimestamp() == nil:
			return claim, nil
		case !image.Pause(ctx, 250*time.Millisecond):
			return nil, fmt.Errorf("the claim %s is still being deleted: %w", claim.GetName(), context.Cause(ctx))
		}
	}
}

// openProfile creates a profile's claim if it does not exist. It returns the UID of the new claim, or "" if it created
// none.
func (a *Allocator) openProfile(ctx context.Context, name string) (types.UID, error) {
	if claim, err := a.findClaim(ctx, name); claim != nil || err != nil {
		return "", err
	}
	made, err := create(ctx, a.claims, a.template.claimFor(name, a.opts.Owner))
	if err != nil {
		return "", failed("create the profile's claim", err)
	}
	return made.GetUID(), nil
}

// dropUnused deletes a claim that a failed Start created, provided that the claim is unbound or its volume was
// provisioned for it. Any other volume existed before the claim, and may hold data.
func (a *Allocator) dropUnused(ctx context.Context, s browser.Surface) {
	made, unused := a.unused.LoadAndDelete(s.ID)
	if !unused {
		return
	}
	claim, err := a.findClaim(ctx, s.Profile)
	if claim != nil && claim.GetUID() == made {
		if volume, _, _ := unstructured.NestedString(claim.Object, "spec", "volumeName"); volume == "" || volume == "pvc-"+string(claim.GetUID()) {
			asSeen := metav1.Preconditions{UID: new(claim.GetUID()), ResourceVersion: new(claim.GetResourceVersion())}
			err = a.claims.Delete(ctx, claim.GetName(), metav1.DeleteOptions{Preconditions: &asSeen})
		}
	}
	if err != nil {
		a.host.Logf("browser %s leaves an empty profile: %v", s.ID, err)
	}
}

// ListProfiles implements [browser.Profiles].
func (a *Allocator) ListProfiles(ctx context.Context) ([]protocol.Profile, error) {
	found, err := a.claims.List(ctx, metav1.ListOptions{LabelSelector: a.ours()})
	if err != nil {
		return nil, failed("list the claims", err)
	}
	var all []protocol.Profile
	for _, claim := range found.Items {
		name := claim.GetAnnotations()[image.ProfileLabel]
		if claim.GetDeletionTimestamp() == nil && claim.GetName() == image.VolumeName(a.opts.Owner, name) {
			all = append(all, protocol.Profile{Name: name, Path: claim.GetName()})
		}
	}
	slices.SortFunc(all, func(a, b protocol.Profile) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// RemoveProfile deletes a profile's claim. What becomes of its volume is up to the storage class.
func (a *Allocator) RemoveProfile(ctx context.Context, name string) (bool, error) {
	claim, err := a.findClaim(ctx, name)
	if claim == nil {
		return false, err
	}
	if err := a.claims.Delete(ctx, claim.GetName(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return true, failed("delete the profile's claim", err)
	}
	return true, nil
}
