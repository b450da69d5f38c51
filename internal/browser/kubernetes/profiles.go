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

	"github.com/offstage-dev/offstage/internal/browser/image"
	"github.com/offstage-dev/offstage/protocol"
)

// findClaim returns the claim that has the name of a profile's, or nil. It waits out one that is being deleted.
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

// openProfile makes a profile's claim, unless there is one.
func (a *Allocator) openProfile(ctx context.Context, name string) error {
	if claim, err := a.findClaim(ctx, name); claim != nil || err != nil {
		return err
	}
	if _, err := create(ctx, a.claims, a.template.claimFor(name, a.opts.Owner)); err != nil {
		return failed("create the profile's claim", err)
	}
	return nil
}

// ListProfiles makes the Allocator a [browser.Profiles], with RemoveProfile.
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
