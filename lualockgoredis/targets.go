package lualockgoredis

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lualock/lualock"
)

var errOnConnect = refuse("OnConnect could select another database, and lualock cannot run it: " +
	"give lualockgoredis.Open the options without it, and with DB set to what it selects")

// server is the target of a plain client, whose options have their defaults filled in.
func server(o *redis.Options) (target, error) {
	if o.OnConnect != nil {
		return target{}, errOnConnect
	}
	// A go-redis Dialer does TLS itself, and Addr may be any text that it understands. So the
	// URL's host is only a label. cluster=false keeps us on this server, as go-redis stays on it.
	dial, network, addr := o.Dialer, o.Network, o.Addr
	return target{
		url: fmt.Sprintf("redis://go-redis/%d?cluster=false", database(o.DB)),
		options: []lualock.ClientOption{
			lualock.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, network, addr) }),
			login{
				o.StreamingCredentialsProvider, o.CredentialsProviderContext, o.CredentialsProvider,
				o.Username, o.Password, isSet(o, "AuthEmptyPassword"),
			}.option(),
		},
	}, nil
}

// withDefaults fills in those of redis.NewClient's defaults that decide where it connects.
func withDefaults(o *redis.Options) *redis.Options {
	o.Addr, o.Network = cmp.Or(o.Addr, "localhost:6379"), "tcp"
	if strings.HasPrefix(o.Addr, "/") {
		o.Network = "unix"
	}
	o.DialTimeout = cmp.Or(o.DialTimeout, 5*time.Second) // the only bound on go-redis 9.18's TLS handshake
	if o.Dialer == nil {
		o.Dialer = redis.NewDialer(o)
	}
	return o
}

// cluster is the target of a Cluster client. A Cluster always uses database 0, whatever the options say.
func cluster(o *redis.ClusterOptions) (target, error) {
	switch {
	case o.ClusterSlots != nil:
		return target{}, refuse("ClusterSlots chooses servers in a way that lualock cannot follow: for a failover client give its " +
			"options to lualockgoredis.Open, and otherwise pass a *redis.Client for one server")
	case o.NewClient != nil && reflect.ValueOf(o.NewClient).Pointer() != reflect.ValueOf(redis.NewClient).Pointer():
		return target{}, refuse("a custom NewClient could change any node's address or login: " +
			"give lualockgoredis.Open the options without it, with IsClusterMode set")
	case o.OnConnect != nil:
		return target{}, errOnConnect
	}
	nodes, err := newSeeds(o.Addrs)
	if err != nil {
		return target{}, err
	}
	return target{
		url: "redis://" + nodes.hosts(),
		options: append(dialing(o.Dialer, o.TLSConfig, nodes.clusterAddr), login{
			o.StreamingCredentialsProvider, o.CredentialsProviderContext, o.CredentialsProvider,
			o.Username, o.Password, isSet(o, "AuthEmptyPassword"),
		}.option()),
	}, nil
}

// failover is the target of a client that finds its master through Sentinels.
func failover(o *redis.FailoverOptions) (target, error) {
	switch {
	case o.OnConnect != nil:
		return target{}, errOnConnect
	case o.ReplicaOnly:
		return target{}, refuse("with a MasterName, ReadOnly sends commands to replicas, and locks need the master: pass the options without it")
	case strings.Contains(o.MasterName, "/"): // a URL would read what follows as the database
		return target{}, refuse("lualock cannot follow a master with a / in its name: have the Sentinels watch it under another")
	}
	sentinels, err := newSeeds(o.SentinelAddrs)
	if err != nil {
		return target{}, err
	}
	query := url.Values{}
	if o.SentinelPassword != "" || isSet(o, "SentinelAuthEmptyPassword") {
		query = url.Values{"sentinel_username": {o.SentinelUsername}, "sentinel_password": {o.SentinelPassword}}
	}
	name := strings.ReplaceAll(url.PathEscape(o.MasterName), "@", "%40")
	return target{
		url: fmt.Sprintf("redis+sentinel://%s/%s/%d?%s", sentinels.hosts(), name, database(o.DB), query.Encode()),
		options: append(dialing(o.Dialer, o.TLSConfig, sentinels.asGiven), login{
			o.StreamingCredentialsProvider, o.CredentialsProviderContext, o.CredentialsProvider,
			o.Username, o.Password, isSet(o, "AuthEmptyPassword"),
		}.option()),
	}, nil
}

// database returns the database that go-redis uses for a given DB. go-redis ignores a negative DB, and stays on database 0.
func database(db int) int { return max(db, 0) }

// isSet reads a bool field by reflection. It is for fields that go-redis added after 9.18, since this package must
// also compile with that version.
func isSet(options any, field string) bool {
	value := reflect.ValueOf(options).Elem().FieldByName(field)
	return value.IsValid() && value.Bool()
}
