package io.github.lualock.internal.wire;

import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Sends each request to the server that has its first key. No method blocks. */
public interface Router {
    void send(Request request);

    /** Returns a server to subscribe on, for the messages that a script with this key publishes. */
    Server serverFor(byte[] key);

    void close();

    /** Returns the router for one server, or for a library that does its own routing. */
    static Router single(Server server) {
        return new SingleRouter(server);
    }

    /** Returns the router for the master that these Sentinels and their peers name. */
    static Router sentinel(String service, Map<Address, Server> seeds, Function<Address, Server> peers, Function<Address, Server> masters) {
        Sentinels watchers = new Sentinels(service, seeds, peers);
        return single(new SentinelMaster(watchers, masters)).closing(watchers::close);
    }

    /** Returns the router for a Cluster. */
    static Router cluster(List<Address> seeds, Function<Address, Server> servers) {
        return new ClusterRouter(seeds, servers);
    }

    /** Returns this router, with one more thing to do when it is closed. */
    default Router closing(Runnable afterwards) {
        Router inner = this;
        return new Router() {
            @Override
            public void send(Request request) {
                inner.send(request);
            }

            @Override
            public Server serverFor(byte[] key) {
                return inner.serverFor(key);
            }

            @Override
            public void close() {
                inner.close();
                afterwards.run();
            }
        };
    }
}
