package lease

import (
	"iter"

	"github.com/tidwall/btree"
)

// sorted is an ordered set. Its zero value is empty. An item's position in the order must not change while the
// item is in the set.
type sorted[T interface{ Before(T) bool }] struct{ tree *btree.BTreeG[T] }

// set adds or removes an item.
func (s *sorted[T]) set(item T, member bool) {
	if s.tree == nil {
		s.tree = btree.NewBTreeGOptions(T.Before, btree.Options{NoLocks: true})
	}
	if member {
		s.tree.Set(item)
	} else {
		s.tree.Delete(item)
	}
}

func (s *sorted[T]) has(item T) (found bool) {
	if s.tree != nil {
		_, found = s.tree.Get(item)
	}
	return found
}

func (s *sorted[T]) len() int {
	if s.tree == nil {
		return 0
	}
	return s.tree.Len()
}

// first and last return the zero T if the set is empty.
func (s *sorted[T]) first() (item T) {
	if s.tree != nil {
		item, _ = s.tree.Min()
	}
	return item
}

func (s *sorted[T]) last() (item T) {
	if s.tree != nil {
		item, _ = s.tree.Max()
	}
	return item
}

// all yields the items in order. The set must not change during the iteration; use list if it may.
func (s *sorted[T]) all() iter.Seq[T] {
	return func(yield func(T) bool) {
		if s.tree != nil {
			s.tree.Scan(yield)
		}
	}
}

// list returns a copy of the items, in order.
func (s *sorted[T]) list() []T {
	if s.len() == 0 {
		return nil
	}
	return s.tree.Items()
}
