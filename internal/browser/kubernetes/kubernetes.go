// Package kubernetes is the allocator that runs each browser in a Pod, and keeps
// each profile in a volume claim. The cluster's labels are its only state.
//
// It uses client-go's dynamic client: the typed one would double the broker's size.
package kubernetes

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

// Options are the allocator's settings.
type Options struct {
	Config    string // kubeconfig files, or "" for the usual one or else the Pod's own account
	Namespace string // "" for the kubeconfig's
	Owner     string // tells this broker's Pods and claims from another's
	Image     string // "" for the template's
	Template  string // a file to lay over template.yaml, or ""
	Args      []string

	StartTimeout time.Duration
}

// Allocator is a [browser.Allocator].
type Allocator struct {
	opts         Options
	host         browser.Host
	template     template
	pods, claims dynamic.ResourceInterface
	seen         *watcher
	unmade       image.Unmade
	unused       sync.Map // the UID of the claim that a failed start made, by surface

	open    context.Context // ends with Close
	close   context.CancelFunc
	workers sync.WaitGroup
}

// Open does not wait for the cluster, so that the Pods of the last broker's leases are served at once.
func Open(opts Options, host browser.Host) (*Allocator, error) {
	template, err := readTemplate(opts.Template)
	if err != nil {
		return nil, fmt.Errorf("--kubernetes-template: %w", err)
	}
	klog.SetLogger(logr.Discard()) // it would write to stderr, in a form of its own
	api, err := connect(&opts)
	if err != nil {
		return nil, fmt.Errorf("there is no way to a cluster; run the broker in a Pod, or give it --kubernetes-config: %w", err)
	}
	resource := func(name string) dynamic.ResourceInterface {
		return api.Resource(schema.GroupVersionResource{Version: "v1", Resource: name}).Namespace(opts.Namespace)
	}
	a := &Allocator{opts: opts, host: host, template: template, pods: resource("pods"), claims: resource("persistentvolumeclaims")}
	a.open, a.close = context.WithCancel(context.Background())
	a.seen = newWatcher(a.pods, a.ours(), host.Logf)
	a.workers.Go(func() { a.seen.run(a.open) })
	for _, s := range host.Known {
		if s.Ref != "" {
			a.watch(s)
		}
	}
	return a, nil
}

// connect also settles the namespace.
func connect(opts *Options) (*dynamic.DynamicClient, error) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: []string{clientcmd.RecommendedHomeFile}}
	if files := filepath.SplitList(opts.Config); len(files) == 1 {
		rules.ExplicitPath = files[0] // which makes its absence an error
	} else if len(files) > 1 {
		rules.Precedence = files
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	config, err := loader.ClientConfig()
	if err == nil && opts.Namespace == "" {
		opts.Namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // the cap on browsers bounds our requests, and the server has its own limits
	config.WarningHandler = rest.NoWarnings{}
	return dynamic.NewForConfig(config)
}

// Close lets go of the Pods.
func (a *Allocator) Close() {
	a.close()
	a.workers.Wait()
}

// ours selects what this broker made.
func (a *Allocator) ours() string { return image.OwnerLabel + "=" + a.opts.Owner }

// failed words an error of the cluster's.
func failed(doing string, err error) error {
	return fmt.Errorf("the cluster could not %s: %w", doing, err)
}

// List answers from the watch. It includes Pods that have ended but have yet to be deleted.
func (a *Allocator) List(ctx context.Context) ([]browser.Surface, error) {
	pods, err := a.seen.all(ctx)
	var all []browser.Surface
	for _, p := range pods {
		if s := p.surface(); p.Name == image.Name(a.opts.Owner, s) { // or it is somebody's copy of one
			all = append(all, s)
		}
	}
	return all, err
}

// Stop goes by the name, so it also finds the Pod of a start that was cut short.
func (a *Allocator) Stop(ctx context.Context, s browser.Surface) (err error) {
	defer func() {
		if err == nil {
			a.dropUnused(ctx, s)
		}
	}()
	if a.unmade.Take(s) {
		return nil
	}
	p, err := a.findPod(ctx, s)
	if p == nil || !a.isFor(p, s) {
		return err
	}
	return a.remove(ctx, p)
}

// findPod returns the Pod that has the name of a surface's, or nil.
func (a *Allocator) findPod(ctx context.Context, s browser.Surface) (*pod, error) {
	found, err := a.pods.Get(ctx, image.Name(a.opts.Owner, s), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, failed("look for the Pod", err)
	}
	return toPod(found), nil
}

func (a *Allocator) isFor(p *pod, s browser.Surface) bool {
	return p.Labels[image.OwnerLabel] == a.opts.Owner && p.surface().ID == s.ID
}

// remove returns once the Pod has gone: until then its browser may still be writing to its profile.
func (a *Allocator) remove(ctx context.Context, p *pod) error {
	if s := p.surface(); s.Endpoint != "" && p.ended() == nil {
		image.Quit(ctx, s, func(ctx context.Context) {
			if s.Profile != "" {
				_, _ = a.seen.await(ctx, p.UID, func(p *pod) bool { return p.ended() != nil })
			}
		})
	}
	err := a.pods.Delete(ctx, p.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &p.UID}})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	} else if err != nil {
		return failed("delete the Pod", err)
	}
	return a.awaitGone(ctx, p)
}

func (a *Allocator) awaitGone(ctx context.Context, p *pod) error {
	if _, err := a.seen.await(ctx, p.UID, func(p *pod) bool { return p.gone }); err != nil {
		return fmt.Errorf("the Pod %s has yet to go: %w", p.Name, err)
	}
	return nil
}

// watch tells the broker when a Pod's browser has ended.
func (a *Allocator) watch(s browser.Surface) {
	a.workers.Go(func() {
		if cause := a.seen.awaitEnd(a.open, s); a.open.Err() == nil {
			a.host.Died(s.ID, cause)
		}
	})
}
