package shim

import "github.com/offstage-dev/offstage/internal/system/proc"

// IsRunShimOf returns false, because offstage does not read other processes' command lines on Windows.
func IsRunShimOf(int, string) bool { return false }

// IsRunnerOf returns false, because a shim has no mark on Windows.
func IsRunnerOf(proc.ID, int) bool { return false }

// IsGuard returns false, because a shim has no guard on Windows.
func IsGuard(int) bool { return false }
