// Package lualockgoredis makes a lualock client that connects as a go-redis client does.
//
//	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379", DB: 2})
//	locks, err := lualockgoredis.New(rdb)
//
// It copies the addresses, the database, the login, TLS and the dialer, and then opens
// connections of its own. So an exhausted pool cannot starve a renewal, and closing
// either client leaves the other open. Pool, timeout and retry settings are not copied.
//
// Two programs that lock in different places do not exclude each other. So a setting that
// could lead to another server or database, and that cannot be copied, is refused.
// Hooks are the exception, since go-redis does not show them: lualock's calls pass through
// none. If a hook redirects dials, do that in the Dialer instead.
package lualockgoredis

import (
	"fmt"
	"reflect"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"

	"github.com/lualock/lualock"
)

// failoverAddr is what go-redis puts in a failover client's Addr. It is the only sign of one.
const failoverAddr = "FailoverClient"

// New returns a lualock client for the server or Cluster that client uses, which
// must be a [*redis.Client] or a [*redis.ClusterClient]. It does not touch the
// network, and fails only with [lualock.ErrInvalid].
//
// It refuses a failover client, for which there is [Open], and a client with OnConnect,
// ClusterSlots or a NewClient of its own. It also refuses options that say how to
// connect: WithTLSConfig, WithDialer, WithDialOptions and WithCredentials.
func New(client redis.UniversalClient, opts ...lualock.ClientOption) (*lualock.Client, error) {
	to, err := targetOfClient(client)
	if err != nil {
		return nil, err
	}
	return to.open(opts)
}

// Open is [New] for the client that [redis.NewUniversalClient] would make of options,
// without making it. With a MasterName, it follows that master through its Sentinels.
// It does not change options.
func Open(options *redis.UniversalOptions, opts ...lualock.ClientOption) (*lualock.Client, error) {
	if options == nil {
		return nil, refuse("the options are nil")
	}
	to, err := targetOfOptions(*options) // a copy, since go-redis fills in its defaults
	if err != nil {
		return nil, err
	}
	return to.open(opts)
}

func targetOfClient(client redis.UniversalClient) (target, error) {
	if value := reflect.ValueOf(client); client == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return target{}, refuse("the client is nil")
	}
	switch client := client.(type) {
	case *redis.Client:
		if client.Options().Addr == failoverAddr {
			return target{}, refuse("a failover client does not show its Sentinels: give its options to lualockgoredis.Open")
		}
		return server(client.Options())
	case *redis.ClusterClient:
		return cluster(client.Options())
	case *redis.Ring:
		return target{}, refuse("a Ring moves keys to another shard when one dies, which would give a lock two holders: " +
			"pass a *redis.Client for one server, or use lualock.OpenQuorum")
	default:
		return target{}, refuse("cannot tell how a %T connects: pass the *redis.Client or *redis.ClusterClient inside it, "+
			"or use lualockgoredis.Open", client)
	}
}

// targetOfOptions chooses as redis.NewUniversalClient does.
func targetOfOptions(options redis.UniversalOptions) (target, error) {
	switch {
	case options.MasterName != "":
		return failover(options.Failover())
	case len(options.Addrs) > 1 || options.IsClusterMode:
		return cluster(options.Cluster())
	default:
		return server(withDefaults(options.Simple()))
	}
}

// target is where and how to connect, in lualock's terms.
type target struct {
	url     string
	options []lualock.ClientOption
}

func (t target) open(opts []lualock.ClientOption) (*lualock.Client, error) {
	client, err := lualock.Open(t.url, append(t.options, opts...)...)
	if err != nil {
		return nil, err
	}
	if sayHowToConnect(opts) {
		_ = client.Close()
		return nil, refuse("the go-redis options say how to connect: set TLS, the dialer and the login there, or use lualock.Open")
	}
	return client, nil
}

// sayHowToConnect reports whether any of opts would override the connection settings that we copied. opts must be
// valid. We cannot see inside an option. But lualock.New refuses exactly these options and does not touch the
// network, so we try them on it.
func sayHowToConnect(opts []lualock.ClientOption) bool {
	unused := &redigo.Pool{Dial: func() (redigo.Conn, error) { return nil, lualock.ErrClosed }}
	client, err := lualock.New(unused, opts...)
	if err == nil {
		_ = client.Close()
	}
	return err != nil
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("lualockgoredis: %w: %s", lualock.ErrInvalid, fmt.Sprintf(format, args...))
}
