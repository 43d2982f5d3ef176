package io.github.lualock.internal.lettuce;

import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.api.StatefulConnection;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/**
 * A Lettuce client of our own, which shares the threads and copies the settings of the user's client. Its automatic
 * reconnect is off. After a reconnect, Lettuce would send the unanswered commands again, late and without telling us.
 */
final class Dialer {
    static final Duration TIMEOUT = Duration.ofSeconds(3);

    private final RedisClient client;
    // Counts the router and each open connection. The client is shut down only after the last of them has closed.
    // Otherwise Lettuce would close a connection twice, and log that.
    private final AtomicInteger users = new AtomicInteger(1);

    Dialer(AbstractRedisClient theirs) {
        ClientOptions options = theirs.getOptions();
        client = RedisClient.create(theirs.getResources());
        client.setOptions(options.mutate()
                .autoReconnect(false)
                .disconnectedBehavior(ClientOptions.DisconnectedBehavior.REJECT_COMMANDS)
                .requestQueueSize(Integer.MAX_VALUE)
                .timeoutOptions(TimeoutOptions.builder().timeoutCommands(false).build())
                .socketOptions(options.getSocketOptions().mutate().connectTimeout(TIMEOUT).build())
                .build());
    }

    <T extends StatefulConnection<?, ?>> T dial(Function<RedisClient, T> connect) {
        users.incrementAndGet();
        try {
            return connect.apply(client);
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    /** Is called once for each connection. */
    void hangUp(StatefulConnection<?, ?> connection) {
        connection.closeAsync().whenComplete((unused, failure) -> close());
    }

    void close() {
        if (users.decrementAndGet() == 0) {
            client.shutdownAsync();
        }
    }
}
