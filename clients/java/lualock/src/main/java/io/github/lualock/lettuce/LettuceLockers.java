package io.github.lualock.lettuce;

import io.github.lualock.Locker;
import io.github.lualock.internal.RedisLocker;
import io.github.lualock.internal.lettuce.LettuceRouters;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import java.util.Objects;

/**
 * Makes lockers on Lettuce 6.6 or later.
 *
 * <p>A locker opens its own connections, with the client's event loops, TLS settings and login. It never reconnects
 * behind its own back, so no command is sent twice unseen. Close the locker before you shut the client down.
 */
public final class LettuceLockers {
    private LettuceLockers() {
    }

    /** Returns a locker for the server at the URI, or for the master that the URI's Sentinels name. */
    public static Locker create(RedisClient client, RedisURI uri) {
        Objects.requireNonNull(client, "the client is null");
        if (!LettuceRouters.namesAServer(uri)) {
            throw new IllegalArgumentException("the URI names no host, socket or Sentinel");
        }
        return new RedisLocker(() -> LettuceRouters.open(client, uri));
    }

    /** Returns a locker for a Cluster. Its first call waits for the client to find the nodes, if it has not yet. */
    public static Locker create(RedisClusterClient client) {
        Objects.requireNonNull(client, "the client is null");
        return new RedisLocker(() -> LettuceRouters.open(client));
    }
}
