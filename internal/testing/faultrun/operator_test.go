//go:build unix

package faultrun

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// operatorID stands in the history where a worker's number does.
const operatorID = workerCount

// Operator revokes holds. It lives in the test's process, and no ACL fault applies to its user.
//
// A revoked holder goes on trusting its lock while the next one is let in. That is
// the hardest case for Release, and the other faults bring it about only now and then.
type Operator struct {
	client  *lualock.Client
	network *redistest.Network

	firstSeen map[Revocation]instant // owned by the test's goroutine

	mu      sync.Mutex // owns revoked
	revoked map[lualock.Token]instant
}

// A Revocation names a hold.
type Revocation struct {
	Name  string
	Token lualock.Token
}

func newOperator(t *testing.T, d *deployment, l *ledger) *Operator {
	network := redistest.NewNetwork(t, d.servers, redistest.NetworkOptions{Watcher: l})
	o := orders{Worker: operatorID}
	for i, url := range d.urls {
		o.URLs = append(o.URLs, strings.Replace(network.URL(url), "://", fmt.Sprintf("://%v@", d.data[i].AdminLogin()), 1))
	}
	// A dial option turns direct I/O off. A fault in that should end a worker, and not the test.
	client, err := o.open(lualock.WithDialOptions(redis.DialKeepAlive(time.Minute)))
	must(t, err)
	t.Cleanup(func() { report(t, client.Close()) })
	return &Operator{client: client, network: network, revoked: map[lualock.Token]instant{}}
}

// Revoke never fails. Whatever the library answers, the hold may be gone from now on.
func (o *Operator) Revoke(r Revocation, _ *struct{}) error {
	o.mu.Lock()
	if _, again := o.revoked[r.Token]; !again {
		o.revoked[r.Token] = now()
	}
	o.mu.Unlock()
	_ = o.client.Revoke(context.Background(), r.Name, r.Token)
	return nil
}

// revokedAt returns 0 for a token that was never revoked.
func (o *Operator) revokedAt(token lualock.Token) instant {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.revoked[token]
}

// clearStranded revokes the holds with the default TTL that have lasted for much
// longer than any job works. A killed worker leaves such holds, and to wait
// for them to expire would take most of the run. The servers must be up.
func (o *Operator) clearStranded(servers []*redistest.Server) {
	seen := map[Revocation]instant{}
	for _, s := range servers {
		for _, name := range defaultTTLNames {
			value, _ := s.Try("GET", name) // most nodes of a Cluster redirect
			token, held := value.(string)
			if !held {
				continue
			}
			r := Revocation{name, lualock.Token(token)}
			since, known := o.firstSeen[r]
			if !known {
				since = now()
			}
			if seen[r] = since; now()-since > shortTTL/2 {
				_ = o.Revoke(r, nil)
			}
		}
	}
	o.firstSeen = seen
}
