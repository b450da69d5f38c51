package desktop

import (
	"context"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/desktop/x11"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

func (k *x11Kind) Film(ctx context.Context, name string, film picture.Film) error {
	env, err := askNewShim[map[string]string](ctx, &k.shimKind, name, "Desktop1.Env", control.None{})
	if err != nil {
		return err
	}
	return x11.Film(ctx, env, film)
}

func (k *shimKind) Log(ctx context.Context, name string, query proc.OutputQuery) (proc.Excerpt, error) {
	return askNewShim[proc.Excerpt](ctx, k, name, "Desktop1.Log", query)
}

// askNewShim calls a method of a desktop's shim. It returns ErrUnsupported if the shim is from a release without that method.
func askNewShim[Result any](ctx context.Context, k *shimKind, name, method string, args any) (result Result, err error) {
	s, err := k.running(name)
	if err == nil {
		result, err = control.Ask[Result](ctx, s, method, args)
	}
	if control.UnknownMethod(err) {
		err = ErrUnsupported
	}
	return result, err
}
