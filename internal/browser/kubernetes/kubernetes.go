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
	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// Options are the allocator's settings.
type Options struct {
	Config    string // kubeconfig files, or "" for the default file or, failing that, the Pod's service account
	Namespace string // "" for the kubeconfig's namespace
	Owner     string // distinguishes this broker's Pods and claims from those of other brokers
	Image     string // "" for the template's image
	Template  string // a file to merge into template.yaml, or ""
	Catalog   spec.Catalog

	StartTimeout time.Duration
}

// Allocator is a [browser.Allocator].
type Allocator struct {
	opts         Options
	host         browser.Host
	template     template
	pods, claims dynamic.ResourceInterface
	seen         *watcher
	notCreated   image.NotCreated
	unused       sync.Map // maps a browser's ID to the UID of the claim that its failed Start created
	password     image.PasswordCheck

	open    context.Context // cancelled by Close
	close   context.CancelFunc
	workers sync.WaitGroup
}

// Open returns an Allocator. It does not wait for the cluster, so that the previous broker's leases can reach their
// Pods at once.
func Open(opts Options, host browser.Host) (*Allocator, error) {
	template, err := readTemplate(opts.Template)
	if err != nil {
		return nil, fmt.Errorf("--kubernetes-template: %w", err)
	}
	klog.SetLogger(logr.Discard()) // klog would write to stderr in its own format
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

// CheckTemplate returns the error, if any, that Open would give for a value of Options.Template.
func CheckTemplate(file string) error {
	if _, err := readTemplate(file); err != nil {
		return fmt.Errorf("--kubernetes-template: %w", err)
	}
	return nil
}

// connect returns a client for the cluster. If opts.Namespace is empty, connect sets it from the kubeconfig.
func connect(opts *Options) (*dynamic.DynamicClient, error) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: []string{clientcmd.RecommendedHomeFile}}
	if files := filepath.SplitList(opts.Config); len(files) == 1 {
		rules.ExplicitPath = files[0] // with ExplicitPath, a missing file is an error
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
	config.QPS = -1 // no client rate limit: the browser limit bounds our requests, and the server has its own limits
	config.WarningHandler = rest.NoWarnings{}
	return dynamic.NewForConfig(config)
}

// Close stops watching the Pods, and leaves them running.
func (a *Allocator) Close() {
	a.close()
	a.workers.Wait()
}

// ours returns a label selector for the objects that this broker created.
func (a *Allocator) ours() string { return image.OwnerLabel + "=" + a.opts.Owner }

// failed wraps an error from the cluster, and says which action failed.
func failed(doing string, err error) error {
	return fmt.Errorf("the cluster could not %s: %w", doing, err)
}

// List returns this broker's Pods from the watcher's cache, including those that have exited but have not been deleted
// yet.
func (a *Allocator) List(ctx context.Context) ([]browser.Surface, error) {
	pods, err := a.seen.all(ctx)
	var all []browser.Surface
	for _, p := range pods {
		if s := p.surface(); p.Name == image.Name(a.opts.Owner, s) { // a Pod with another name is a copy that somebody else made
			all = append(all, s)
		}
	}
	return all, err
}

// Stop deletes a browser's Pod. It finds the Pod by its name, so it also works after an interrupted Start.
func (a *Allocator) Stop(ctx context.Context, s browser.Surface) (err error) {
	defer func() {
		if err == nil {
			a.dropUnused(ctx, s)
		}
	}()
	if a.notCreated.Take(s) {
		return nil
	}
	p, err := a.findPod(ctx, s)
	if p == nil || !a.isFor(p, s) {
		return err
	}
	return a.remove(ctx, p)
}

// findPod returns the Pod with the name that s would have, or nil if there is none. The Pod may belong to another
// browser.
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

// remove deletes a Pod and waits until it is gone, because until then its browser may still be writing to the profile.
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

// HasOwnClipboard is true, because each pod has its own display.
func (*Allocator) HasOwnClipboard(browser.Surface) bool { return true }
