package io.github.lualock.internal.lettuce;

import io.github.lualock.internal.wire.Address;
import io.github.lualock.internal.wire.Router;
import io.github.lualock.internal.wire.Server;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.RedisURI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Makes routers that connect as a Lettuce client does. */
public final class LettuceRouters {
    private LettuceRouters() {
    }

    public static boolean namesAServer(RedisURI uri) {
        return uri.getHost() != null || uri.getSocket() != null || !uri.getSentinels().isEmpty();
    }

    /** The URI names one server, or Sentinels. */
    public static Router open(AbstractRedisClient client, RedisURI uri) {
        Dialer dialer = new Dialer(client);
        Router router = uri.getSentinels().isEmpty() ? Router.single(server(dialer, RedisURI.builder(uri))) : openSentinel(dialer, uri);
        return router.closing(dialer::close);
    }

    /** As in Lettuce, every node gets the login and the TLS settings of the first seed. */
    public static Router openCluster(AbstractRedisClient client, List<RedisURI> seeds) {
        Dialer dialer = new Dialer(client);
        List<Address> addresses = seeds.stream().map(seed -> new Address(seed.getHost(), seed.getPort())).toList();
        return Router.cluster(addresses, like(dialer, seeds.get(0))).closing(dialer::close);
    }

    /** Each Sentinel of the URI has its own login and TLS settings. Those that are learnt get the first one's. */
    private static Router openSentinel(Dialer dialer, RedisURI uri) {
        Map<Address, Server> seeds = new HashMap<>();
        for (RedisURI seed : uri.getSentinels()) {
            String host = seed.getSocket() == null ? seed.getHost() : seed.getSocket();
            seeds.put(new Address(host, seed.getPort()), server(dialer, RedisURI.builder(seed)));
        }
        return Router.sentinel(uri.getSentinelMasterId(), seeds, like(dialer, uri.getSentinels().get(0)), like(dialer, uri));
    }

    private static Function<Address, Server> like(Dialer dialer, RedisURI model) {
        return address -> server(dialer, RedisURI.builder(model).withHost(address.host()).withPort(address.port()));
    }

    private static Server server(Dialer dialer, RedisURI.Builder uri) {
        return new LettuceServer(dialer, uri.withTimeout(Dialer.TIMEOUT).build());
    }
}
