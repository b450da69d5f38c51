package proc

import "context"

// End has nothing to do on Windows, where a tree's job ends when its owner is killed.
func (Strays) End(context.Context) int { return 0 }
