package io.github.lualock.internal.jedis;

import io.github.lualock.internal.wire.Address;
import io.github.lualock.internal.wire.Router;
import io.github.lualock.internal.wire.Server;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.net.SocketException;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.commons.pool2.PooledObjectFactory;
import redis.clients.jedis.Connection;
import redis.clients.jedis.DefaultJedisSocketFactory;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;

/** Makes routers that connect as a Jedis client does. */
public final class JedisRouters {
    private JedisRouters() {
    }

    public static Router open(PooledObjectFactory<Connection> factory) {
        return Router.single(new JedisServer(() -> factory.makeObject().getObject()));
    }

    public static Router open(Address server, JedisClientConfig config) {
        return Router.single(servers(config).apply(server));
    }

    public static Router openSentinel(String service, JedisClientConfig config, List<Address> sentinels, JedisClientConfig sentinelConfig) {
        Map<Address, Server> seeds = sentinels.stream().distinct().collect(Collectors.toMap(Function.identity(), servers(sentinelConfig)));
        return Router.sentinel(service, seeds, servers(sentinelConfig), servers(config));
    }

    public static Router openCluster(List<Address> seeds, JedisClientConfig config) {
        return Router.cluster(seeds, servers(config));
    }

    private static Function<Address, Server> servers(JedisClientConfig config) {
        return address -> new JedisServer(() -> new Connection(new Sockets(address, config), config));
    }

    /**
     * Sets our own read timeout on each new socket. Jedis logs in while it connects, and the user's timeout may be
     * infinite, so a silent server could otherwise block the link's thread for ever.
     */
    private static final class Sockets extends DefaultJedisSocketFactory {
        Sockets(Address address, JedisClientConfig config) {
            super(new HostAndPort(address.host(), address.port()), config);
        }

        @Override
        public Socket createSocket() {
            Socket socket = super.createSocket();
            try {
                socket.setSoTimeout((int) Server.SILENCE_TIMEOUT.toMillis());
            } catch (SocketException e) {
                throw new UncheckedIOException(e);
            }
            return socket;
        }
    }
}
