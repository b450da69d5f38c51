package kubernetes

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

// deletedRetention is how long the watcher remembers a deleted Pod, for callers that start waiting for it after it is
// gone.
const deletedRetention = time.Minute

// watcher tracks all of a broker's Pods with a single watch. It identifies them by UID, because successive Pods for one
// profile have the same name.
type watcher struct {
	informer cache.Controller
	logf     func(format string, args ...any)

	mu      sync.Mutex // guards what follows
	pods    map[types.UID]*pod
	changed map[types.UID]chan struct{} // created by await, and closed when the Pod next changes
	err     error                       // why the watch is down
}

func newWatcher(pods dynamic.ResourceInterface, selector string, logf func(string, ...any)) *watcher {
	w := &watcher{logf: logf, pods: map[types.UID]*pod{}, changed: map[types.UID]chan struct{}{}}
	_, w.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
				// Ask for the newest state. A server that lags could omit a live Pod, and that would end the Pod's
				// lease.
				o.LabelSelector, o.ResourceVersion = selector, ""
				list, err := pods.List(ctx, o)
				if err != nil {
					w.report(ctx, err)
				}
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
				o.LabelSelector = selector
				events, err := pods.Watch(ctx, o)
				w.report(ctx, err)
				return events, err
			},
		},
		Transform: func(object any) (any, error) {
			object.(*unstructured.Unstructured).SetManagedFields(nil) // these take up half of a Pod's size
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) { w.note(object, false) },
			UpdateFunc: func(old, object any) {
				if old.(metav1.Object).GetUID() != object.(metav1.Object).GetUID() { // replaced while the watch was down
					w.note(old, true)
				}
				w.note(object, false)
			},
			DeleteFunc: func(object any) {
				if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = missed.Obj
				}
				w.note(object, true)
			},
		},
	})
	return w
}

func (w *watcher) run(ctx context.Context) { w.informer.RunWithContext(ctx) }

func (w *watcher) report(ctx context.Context, err error) {
	if err != nil {
		err = failed("be watched", err)
	}
	w.mu.Lock()
	was := w.err
	w.err = err
	w.mu.Unlock()
	if err != nil && was == nil && ctx.Err() == nil {
		w.logf("%v", err)
	} else if err == nil && was != nil {
		w.logf("the cluster is being watched again")
	}
}

func (w *watcher) problem() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (w *watcher) note(object any, gone bool) {
	p := toPod(object.(*unstructured.Unstructured))
	p.gone = gone
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pods[p.UID] = p
	if changed := w.changed[p.UID]; changed != nil {
		close(changed)
		delete(w.changed, p.UID)
	}
	if gone {
		time.AfterFunc(deletedRetention, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.pods, p.UID)
		})
	}
}

// all returns the Pods that exist. It fails while the watch is down, because the cache may be out of date.
func (w *watcher) all(ctx context.Context) ([]*pod, error) {
	for !w.informer.HasSynced() && w.problem() == nil {
		if !image.Pause(ctx, 10*time.Millisecond) {
			return nil, failed("list the Pods", ctx.Err())
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return nil, w.err
	}
	var all []*pod
	for _, p := range w.pods {
		if !p.gone {
			all = append(all, p)
		}
	}
	return all, nil
}

// await blocks until done returns true for the Pod, and returns the Pod. If ctx ends first, await returns an error,
// along with the Pod's last known state if there is one and the watch is up.
func (w *watcher) await(ctx context.Context, uid types.UID, done func(*pod) bool) (*pod, error) {
	for {
		w.mu.Lock()
		p := w.pods[uid]
		if p != nil && done(p) {
			w.mu.Unlock()
			return p, nil
		}
		if w.changed[uid] == nil {
			w.changed[uid] = make(chan struct{})
		}
		changed := w.changed[uid]
		w.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			if err := w.problem(); err != nil {
				return nil, fmt.Errorf("%w: %w", context.Cause(ctx), err)
			}
			return p, context.Cause(ctx)
		}
	}
}

// awaitEnd blocks until a browser that has started ends, and returns the reason. It keeps waiting while the cluster is
// unreachable, because the Pod may still be running.
func (w *watcher) awaitEnd(ctx context.Context, s browser.Surface) error {
	if !cache.WaitForCacheSync(ctx.Done(), w.informer.HasSynced) {
		return context.Cause(ctx)
	}
	w.mu.Lock()
	known := w.pods[types.UID(s.Ref)] != nil
	w.mu.Unlock()
	if !known {
		return errDeleted
	}
	p, err := w.await(ctx, types.UID(s.Ref), func(p *pod) bool { return p.ended() != nil })
	if err != nil {
		return err
	}
	return p.ended()
}
