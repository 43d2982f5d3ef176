package io.github.lualock.jedis;

import io.github.lualock.Locker;
import io.github.lualock.internal.RedisLocker;
import io.github.lualock.internal.jedis.JedisRouters;
import io.github.lualock.internal.wire.Address;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.apache.commons.pool2.PooledObjectFactory;
import redis.clients.jedis.Connection;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.util.Pool;

/**
 * Makes lockers on Jedis 6 or later.
 *
 * <p>A locker opens its own connections, so a busy pool cannot delay a renewal. For Sentinel and Cluster it takes the
 * arguments that you give to Jedis's client, and not the client itself. That client does not reveal its arguments, and it
 * would repeat commands without telling us.
 */
public final class JedisLockers {
    private JedisLockers() {
    }

    /** Returns a locker for one server. It connects as the pool does, and never borrows from it. Pass {@code jedis.getPool()}. */
    public static Locker create(Pool<Connection> pool) {
        PooledObjectFactory<Connection> factory = pool.getFactory();
        return new RedisLocker(() -> JedisRouters.open(factory));
    }

    /** Returns a locker for one server. */
    public static Locker create(HostAndPort server, JedisClientConfig config) {
        Address address = addressOf(server);
        check(config);
        return new RedisLocker(() -> JedisRouters.open(address, config));
    }

    /** Returns a locker for the master that the Sentinels name. */
    public static Locker sentinel(String masterName, JedisClientConfig masterConfig, Set<HostAndPort> sentinels,
            JedisClientConfig sentinelConfig) {
        Objects.requireNonNull(masterName, "the master's name is null");
        Objects.requireNonNull(sentinelConfig, "the Sentinels' config is null");
        List<Address> addresses = addressesOf(sentinels);
        check(masterConfig);
        return new RedisLocker(() -> JedisRouters.openSentinel(masterName, masterConfig, addresses, sentinelConfig));
    }

    /** Returns a locker for the Cluster that has these nodes. It finds the others. */
    public static Locker cluster(Set<HostAndPort> nodes, JedisClientConfig config) {
        List<Address> seeds = addressesOf(nodes);
        check(config);
        return new RedisLocker(() -> JedisRouters.openCluster(seeds, config));
    }

    private static void check(JedisClientConfig config) {
        if (hasKeyPrefix(Objects.requireNonNull(config, "the config is null"))) {
            System.getLogger("io.github.lualock")
                    .log(System.Logger.Level.WARNING, "locks bypass Jedis's key prefix: a lock's name is its key, as it stands");
        }
    }

    /** The method is new in Jedis 8. Before that, a prefix was set on a client, which we never see. */
    private static boolean hasKeyPrefix(JedisClientConfig config) {
        try {
            return JedisClientConfig.class.getMethod("getCommandKeyArgumentPreProcessor").invoke(config) != null;
        } catch (ReflectiveOperationException e) {
            return false;
        }
    }

    private static List<Address> addressesOf(Set<HostAndPort> servers) {
        if (servers.isEmpty()) {
            throw new IllegalArgumentException("the set of addresses is empty");
        }
        return servers.stream().map(JedisLockers::addressOf).toList();
    }

    private static Address addressOf(HostAndPort server) {
        return new Address(server.getHost(), server.getPort());
    }
}
