package local

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/profile"
)

// flushTimeout is how long a browser has to write its localStorage to disk.
const flushTimeout = 3 * time.Second

type chromiumEngine struct{ *Allocator }

// programs skips the browsers that are known to have no usable sandbox.
func (a chromiumEngine) programs(_ context.Context, given string) ([]string, error) {
	paths, err := chromium.Find(cmp.Or(given, a.opts.Path))
	a.change(func() { paths = paths[max(0, slices.Index(paths, a.sandboxed)):] })
	return paths, err
}

func withRootFlags(flags []string) []string {
	if os.Geteuid() == 0 { // Chromium refuses to run as root with its sandbox
		return append([]string{"--no-sandbox"}, flags...)
	}
	return flags
}

func (chromiumEngine) prepare(request *StartRequest) (err error) {
	s, scratchDir := request.Surface, scratch(request.Scratch)
	if request.Args = withRootFlags(request.Args); s.Profile+s.CopyOf == "" {
		request.Args = slices.Concat(chromium.ShortLived(s.Options), request.Args)
		if request.Memory, err = scratchDir.createData(); err != nil {
			return fmt.Errorf("cannot make the browser's folder: %w", err)
		}
	} else {
		request.Args = append(request.Args, chromium.KeepSessionCookies, chromium.SaveStorageSoon)
		err = prepareProfile(request.Data, s.Locale != "")
	}
	if err == nil && (s.Profile == "" || s.Private) {
		err = scratchDir.redirectDownloads(request.Data)
	}
	return err
}

func (a chromiumEngine) completeCopy(ctx context.Context, endpoint, _ string) (held unsaved, err error) {
	held.cookies, err = a.opts.Cookies.Cookies(ctx, endpoint)
	return held, err
}

func (a chromiumEngine) snapshot(ctx context.Context, endpoint, data, to string) (held unsaved, err error) {
	flushCtx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	unflushed := a.opts.Cookies.SaveStorage(flushCtx, endpoint)
	if err := profile.Snapshot(ctx, data, to, true); err != nil {
		return held, err
	}
	// A blocked client can defeat the flush, and a blocked tab can defeat the reading, so one of the two is enough.
	ctx, cancel = context.WithTimeout(ctx, 2*cookieTimeout)
	defer cancel()
	if held.storage, err = a.opts.Cookies.OpenStorage(ctx, endpoint); err != nil && unflushed != nil {
		return held, err
	}
	// The cookies come last. A throwaway's files are erased only after it has been killed, so its answer also shows that
	// the copy is whole.
	held.cookies, err = a.opts.Cookies.Cookies(ctx, endpoint)
	return held, err
}

func (a chromiumEngine) finishDraft(ctx context.Context, draft profile.Draft, name string, from browser.Surface, held unsaved) error {
	if err := forgetLease(draft.Data(), from); err != nil || len(held.cookies)+len(held.storage) == 0 {
		return err
	}
	// It resolves no address, or it might connect ahead to a site that the lease reaches only through a proxy.
	args := slices.Concat(withRootFlags(a.opts.Catalog.Args), []string{chromium.KeepSessionCookies, "--host-resolver-rules=MAP * ~NOTFOUND"})
	return a.runOn(ctx, draft, name, args, func(writer browser.Handle) error {
		if err := a.opts.Cookies.SetStorage(ctx, writer.Endpoint, held.storage); err != nil {
			return err
		}
		if err := a.opts.Cookies.SetCookies(ctx, writer.Endpoint, held.cookies); err != nil {
			return err
		}
		return a.opts.Cookies.SaveCookies(ctx, browser.Surface{Handle: writer})
	})
}

// forgetLease removes the preferences that applied only to the lease whose data has been copied.
func forgetLease(data string, from browser.Surface) error {
	err := editPreferences(data, func(p preferences) {
		if from.Profile == "" || from.Private {
			p.forgetDownloadFolder()
		}
		if from.Profile+from.CopyOf == "" { // in the others, keepLocaleTemporary has marked a lease's locale
			p.forgetLanguage()
		}
	})
	return cmp.Or(err, prepareProfile(data, false))
}

func (a chromiumEngine) login(ctx context.Context, name string) ([]string, error) {
	paths, err := a.programs(ctx, "")
	if err != nil {
		return nil, err
	}
	path := paths[0]
	if len(paths) > 1 { // the profile must be opened by the same browser that its leases will get
		if path, err = chromium.FirstWithSandbox(ctx, paths); err != nil {
			return nil, err
		}
	}
	dir, err := a.profiles.Open(name)
	if err == nil {
		err = prepareProfile(dir, false)
	}
	return append([]string{path, "--user-data-dir=" + dir}, chromium.Interactive(withRootFlags(a.opts.Catalog.Args))...), err
}
