package io.github.lualock.internal.lettuce;

import io.github.lualock.internal.wire.Address;
import io.github.lualock.internal.wire.Router;
import io.github.lualock.internal.wire.Server;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.models.partitions.Partitions;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;

/** Copies how a Lettuce client connects. */
public final class LettuceRouters {
    private static final Duration DIAL_TIMEOUT = Duration.ofSeconds(3);

    private LettuceRouters() {
    }

    public static boolean namesAServer(RedisURI uri) {
        return uri.getHost() != null || uri.getSocket() != null || !uri.getSentinels().isEmpty();
    }

    public static Router open(RedisClient theirs, RedisURI uri) {
        RedisClient ours = copyOf(theirs);
        return uri.getSentinels().isEmpty()
                ? Router.single(server(ours, RedisURI.builder(uri)))
                : Router.sentinel(uri.getSentinelMasterId(),
                        uri.getSentinels().stream().map(sentinel -> server(ours, RedisURI.builder(sentinel))).toList(), like(ours, uri));
    }

    public static Router open(RedisClusterClient theirs) {
        // Only the first call of this blocks. The client keeps the object up to date, and gives each node its own login and TLS.
        Partitions nodes = theirs.getPartitions();
        RedisURI model = nodes.getPartition(0).getUri();
        return Router.cluster(() -> addressesOf(nodes), like(copyOf(theirs), model));
    }

    private static List<Address> addressesOf(Partitions nodes) {
        return nodes.stream().map(node -> new Address(node.getUri().getHost(), node.getUri().getPort())).toList();
    }

    /**
     * After a reconnect, Lettuce would write the unanswered commands again, and late. So our client never reconnects.
     * It needs no shutdown: its threads are the user's, and each link closes its own connection.
     */
    private static RedisClient copyOf(AbstractRedisClient theirs) {
        ClientOptions options = theirs.getOptions();
        RedisClient ours = RedisClient.create(theirs.getResources());
        ours.setOptions(options.mutate()
                .autoReconnect(false)
                .disconnectedBehavior(ClientOptions.DisconnectedBehavior.REJECT_COMMANDS)
                .requestQueueSize(Integer.MAX_VALUE)
                .timeoutOptions(TimeoutOptions.builder().timeoutCommands(false).build())
                .socketOptions(options.getSocketOptions().mutate().connectTimeout(DIAL_TIMEOUT).build())
                .build());
        return ours;
    }

    private static Function<Address, Server> like(RedisClient client, RedisURI model) {
        return address -> server(client, RedisURI.builder(model).withHost(address.host()).withPort(address.port()));
    }

    private static Server server(RedisClient client, RedisURI.Builder uri) {
        return new LettuceServer(client, uri.withTimeout(DIAL_TIMEOUT).build());
    }
}
