package io.github.lualock.spring;

import io.github.lualock.internal.jedis.JedisRouters;
import io.github.lualock.internal.lettuce.LettuceRouters;
import io.github.lualock.internal.wire.Address;
import io.github.lualock.internal.wire.Router;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.data.redis.connection.RedisConfiguration.SentinelConfiguration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisNode;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.util.ReflectionUtils;
import redis.clients.jedis.JedisClientConfig;

/**
 * Chooses how to reach the application's Redis. No route goes through a template, a serializer or a connection that is
 * bound to a thread.
 *
 * <p>For Spring's own two factories we open our own connections, with the factory's settings. Lettuce's shared connection
 * would send commands twice, and stay with the old master after a Sentinel failover. Jedis's pool has eight connections, and
 * a renewal would wait while the application has them all.
 *
 * <p>Those settings have no getters, so they are read from private members. A copy that we built from the public ones would
 * miss the application's customizers, and could name another server.
 */
final class FactoryRouters {
    private FactoryRouters() {
    }

    static Router open(RedisConnectionFactory factory) {
        // A subclass may send its connections elsewhere than its settings say.
        if (factory.getClass() == LettuceConnectionFactory.class) {
            return OnLettuce.open((LettuceConnectionFactory) factory);
        }
        return factory.getClass() == JedisConnectionFactory.class ? OnJedis.open((JedisConnectionFactory) factory) : borrowing(factory);
    }

    private static Router borrowing(RedisConnectionFactory factory) {
        return Router.single(new FactoryServer(factory));
    }

    private static Object field(Object owner, String name) {
        return new DirectFieldAccessor(owner).getPropertyValue(name);
    }

    /** A separate class, so that Lettuce's types are loaded only if the application uses Lettuce. */
    private static final class OnLettuce {
        static Router open(LettuceConnectionFactory factory) {
            AbstractRedisClient client = factory.getRequiredNativeClient();
            if (client instanceof RedisClusterClient) {
                List<RedisURI> seeds = new ArrayList<>();
                ((Iterable<?>) field(client, "initialUris")).forEach(seed -> seeds.add((RedisURI) seed));
                return LettuceRouters.openCluster(client, seeds);
            }
            RedisURI uri = (RedisURI) field(client, "redisURI");
            // For a static master with replicas, the client's URI is empty.
            return LettuceRouters.namesAServer(uri) ? LettuceRouters.open(client, uri) : borrowing(factory);
        }
    }

    /** A separate class, so that Jedis's types are loaded only if the application uses Jedis. */
    private static final class OnJedis {
        static Router open(JedisConnectionFactory factory) {
            JedisClientConfig config = (JedisClientConfig) field(factory, "clientConfig");
            if (factory.isRedisClusterAware()) {
                return JedisRouters.openCluster(addressesOf(factory.getClusterConfiguration().getClusterNodes()), config);
            }
            if (!factory.isRedisSentinelAware()) {
                return JedisRouters.open(new Address(factory.getHostName(), factory.getPort()), config);
            }
            SentinelConfiguration sentinels = factory.getSentinelConfiguration();
            Method configure = ReflectionUtils.findMethod(factory.getClass(), "createSentinelClientConfig", SentinelConfiguration.class);
            ReflectionUtils.makeAccessible(configure);
            return JedisRouters.openSentinel(sentinels.getMaster().getName(), config, addressesOf(sentinels.getSentinels()),
                    (JedisClientConfig) ReflectionUtils.invokeMethod(configure, factory, sentinels));
        }

        private static List<Address> addressesOf(Collection<RedisNode> nodes) {
            return nodes.stream().map(node -> new Address(node.getHost(), node.getPort())).toList();
        }
    }
}
