//go:build go1.25

package wire

import (
	"strings"
	"testing"
)

func layoutOf(t *testing.T, r *Router) Layout {
	t.Helper()
	got, err := r.Layout(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestALayoutHasEveryMasterThoughOneGivesAnOldAddressForItself(t *testing.T) {
	for _, oldAddress := range []string{"gone", "b"} {
		for _, seed := range []string{"a:1", "c:1"} {
			inWorld(t, func(t *testing.T, w *world) {
				w.startCluster("a", "b", "c")
				own := layout("a", "b", oldAddress+"=c")
				w.point("c:1", clusterNode("c", &own))
				r := w.openCluster(seed)
				expect(t, "the masters", strings.Join(layoutOf(t, r).Masters, " "), "a:1 b:1 c:1")
			})
		}
	}
}

func TestALayoutIsNeverOlderThanTheCall(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		slots := w.startCluster("a", "b", "c replica")
		r := w.openCluster("a:1")
		before := layoutOf(t, r)
		expect(t, "the stamp while nothing changes", layoutOf(t, r).Stamp, before.Stamp)
		w.change(func() { *slots = layout("a", "b", "replica c") })
		after := layoutOf(t, r)
		expect(t, "the masters", strings.Join(after.Masters, " "), "a:1 b:1 replica:1")
		expect(t, "the stamp has changed", after.Stamp != before.Stamp, true)
	})
}
