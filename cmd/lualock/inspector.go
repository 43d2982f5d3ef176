package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/quorum"
	"github.com/lualock/lualock/internal/wire"
	"github.com/lualock/lualock/scripts"
)

var inspectScripts = protocol.Scripts{Inspect: protocol.NewScript(scripts.Inspect)}

// inspector reads the state of locks for status and list. It uses the Store directly, because a Client's State does
// not say when a waiter last refreshed its place. The caller must close store.
type inspector struct {
	store protocol.Store
	// reader reads the keys whose type lualock does not use, such as hashes. On a quorum its Servers is nil.
	reader keyspace.Reader
}

func (s *servers) inspectorOn(router *wire.Router) inspector {
	return inspector{protocol.NewDeployment(router, inspectScripts, quietWire), keyspace.Reader{Servers: router, Hashes: s.mayReadAll()}}
}

// inspector connects to one deployment or to a quorum, and checks with a PING that it answers.
func (s *servers) inspector(ctx context.Context) (inspector, error) {
	if !s.isQuorum() {
		router, err := s.router(ctx)
		if err != nil {
			return inspector{}, err
		}
		return s.inspectorOn(router), nil
	}
	options, err := s.wireOptions()
	if err != nil {
		return inspector{}, err
	}
	store, err := quorum.Open(s.flagged, inspectScripts, options)
	if err != nil {
		return inspector{}, usagef("%w", err)
	}
	ping := store.Ping(protocol.PingRequest{})
	pong, _ := ping.DoUntil(ctx, nil)
	if pong.Err != nil {
		if err := firstContact(fmt.Errorf("ping: %w", pong.Err)); err != nil {
			store.Close()
			return inspector{}, err
		}
	}
	return inspector{store: store}, nil
}

// inspect asks about all the names concurrently, so that the Store can pipeline the requests. After an error it still
// returns the locks for which it got an answer.
func (in inspector) inspect(ctx context.Context, names ...string) (locks []lockReport, failure error) {
	results := make([]protocol.Result[protocol.State], len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Add(1)
		go func() {
			defer asking.Done()
			call := in.store.Inspect(protocol.InspectRequest{Name: name})
			results[i], _ = call.DoUntil(ctx, nil)
		}()
	}
	asking.Wait()
	for i, r := range results {
		if r.Err == nil {
			locks = append(locks, newLockReport(names[i], r.Answer))
		} else if failure == nil {
			failure = fmt.Errorf("inspect %v: %w", text.Bytes(names[i]), r.Err)
		}
	}
	if failure != nil {
		return locks, failure
	}
	return locks, in.nameLibraries(ctx, locks)
}

// nameLibraries finds out which library wrote each key for which inspect.lua found no token. Such a key is not a
// string, and the script does not look inside it.
func (in inspector) nameLibraries(ctx context.Context, locks []lockReport) error {
	if in.reader.Servers == nil {
		return nil
	}
	var names []string
	foreign := map[string]*lockReport{}
	for i := range locks {
		if lock := &locks[i]; lock.Held && lock.Holders[0].Token == "" {
			names, foreign[string(lock.Name)] = append(names, string(lock.Name)), lock
		}
	}
	keys, err := in.reader.ReadTypes(ctx, names)
	for _, key := range keys {
		foreign[key.Name].recognize(key)
	}
	return err
}
