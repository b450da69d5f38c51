package main

import "testing"

// Running every bug takes minutes, so this quick test only checks that each can still be planted.
func TestEachBugMatchesTheSource(t *testing.T) {
	t.Chdir("../..")
	for _, b := range bugs {
		if _, err := b.plant(t.TempDir()); err != nil {
			t.Errorf("%s: %v", b.name, err)
		}
	}
}
