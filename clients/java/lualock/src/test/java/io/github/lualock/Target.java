package io.github.lualock;

import io.github.lualock.jedis.JedisLockers;
import io.github.lualock.lettuce.LettuceLockers;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;

/** Servers that a test was given. The kind is "server", "sentinel" or "cluster". The login may be null. */
public record Target(String kind, List<String> addresses, String service, String username, String password) {
    /** Only the named library need be on the class path. */
    public Locker open(String library) {
        return library.equals("lettuce") ? OnLettuce.open(this) : OnJedis.open(this);
    }

    private static final class OnLettuce {
        static Locker open(Target target) {
            List<RedisURI> uris = target.addresses.stream().map(address -> RedisURI.create("redis://" + address)).toList();
            if (target.kind.equals("cluster")) {
                List<RedisURI> nodes = uris.stream().map(uri -> withLogin(RedisURI.builder(uri), target)).toList();
                return LettuceLockers.cluster(RedisClusterClient.create(nodes), nodes);
            }
            RedisURI.Builder uri = RedisURI.builder(uris.get(0));
            if (target.kind.equals("sentinel")) {
                uri = RedisURI.builder().withSentinelMasterId(target.service);
                uris.forEach(uri::withSentinel);
            }
            return LettuceLockers.create(RedisClient.create(), withLogin(uri, target));
        }

        private static RedisURI withLogin(RedisURI.Builder uri, Target target) {
            return (target.username == null ? uri : uri.withAuthentication(target.username, target.password)).build();
        }
    }

    private static final class OnJedis {
        static Locker open(Target target) {
            Set<HostAndPort> servers = target.addresses.stream().map(HostAndPort::from).collect(Collectors.toSet());
            JedisClientConfig config = DefaultJedisClientConfig.builder().user(target.username).password(target.password).build();
            return switch (target.kind) {
                case "cluster" -> JedisLockers.cluster(servers, config);
                case "sentinel" -> JedisLockers.sentinel(target.service, config, servers, DefaultJedisClientConfig.builder().build());
                default -> JedisLockers.create(servers.iterator().next(), config);
            };
        }
    }
}
