package io.github.lualock.lettuce;

import io.github.lualock.Locker;
import io.github.lualock.internal.RedisLocker;
import io.github.lualock.internal.lettuce.LettuceRouters;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import java.util.List;
import java.util.Objects;

/**
 * Makes lockers on Lettuce 6.6 or later. A client does not show its URIs, so pass those that you made it with.
 *
 * <p>A locker opens its own connections, with the client's event loops and options. Lettuce's automatic reconnect is off
 * on them, so no command is sent twice unseen. Close the locker before you shut the client down.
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

    /** Returns a locker for the Cluster that has these nodes. It finds the others. */
    public static Locker cluster(RedisClusterClient client, List<RedisURI> nodes) {
        Objects.requireNonNull(client, "the client is null");
        List<RedisURI> seeds = List.copyOf(nodes);
        if (seeds.isEmpty() || seeds.stream().anyMatch(seed -> seed.getHost() == null)) {
            throw new IllegalArgumentException("a Cluster needs at least one URI, and a host in each");
        }
        return new RedisLocker(() -> LettuceRouters.openCluster(client, seeds));
    }
}
