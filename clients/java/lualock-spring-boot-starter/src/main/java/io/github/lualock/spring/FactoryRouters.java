package io.github.lualock.spring;

import io.github.lualock.internal.lettuce.LettuceRouters;
import io.github.lualock.internal.wire.Router;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** Chooses the way to the application's Redis. Neither way passes a template, a serializer or a thread's own connection. */
final class FactoryRouters {
    private FactoryRouters() {
    }

    static Router open(RedisConnectionFactory factory) {
        // A subclass may send its connections elsewhere than its client does.
        return factory.getClass() == LettuceConnectionFactory.class
                ? OnLettuce.open((LettuceConnectionFactory) factory) : borrowing(factory);
    }

    private static Router borrowing(RedisConnectionFactory factory) {
        return Router.single(new FactoryServer(factory));
    }

    /**
     * The factory's shared connection would send commands twice, wait a minute for a reply, and stay with the old master after
     * a Sentinel failover. So we connect as its client does. This class is loaded only where Lettuce is.
     */
    private static final class OnLettuce {
        static Router open(LettuceConnectionFactory factory) {
            AbstractRedisClient client = factory.getRequiredNativeClient();
            if (client instanceof RedisClusterClient cluster) {
                return LettuceRouters.open(cluster);
            }
            // Neither the factory nor the client has a getter for this. A copy that we built from the settings could name another server.
            RedisURI uri = (RedisURI) new DirectFieldAccessor(client).getPropertyValue("redisURI");
            // It names none for a static master with replicas.
            return LettuceRouters.namesAServer(uri) ? LettuceRouters.open((RedisClient) client, uri) : borrowing(factory);
        }
    }
}
