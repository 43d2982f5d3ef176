package redistest

import "testing"

// Independent is three masters that know nothing of each other, and share a certificate.
type Independent struct {
	*topology
	Servers []*Server
}

// StartIndependent starts servers for a quorum, and removes them on cleanup.
func StartIndependent(t testing.TB, o TopologyOptions) *Independent {
	t.Helper()
	top := newTopology(t, o)
	return &Independent{top, top.startMembers(3, top.dataConfig())}
}

// URLs has one URL for each server.
func (q *Independent) URLs() (urls []string) {
	for _, s := range q.Servers {
		urls = append(urls, q.url("", s))
	}
	return urls
}
