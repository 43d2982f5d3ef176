package io.github.lualock.internal.wire;

import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

/**
 * What a Redis library must provide: connections to one server. Its methods may block. Each throws a {@link Fault} if
 * it knows what went wrong, and otherwise whatever the library threw.
 */
public interface Server {
    /** How long a connection may stay silent with a command in flight, before it counts as dead. */
    Duration SILENCE_TIMEOUT = Duration.ofSeconds(2);

    Connection connect();

    Feed openFeed();

    /** Tells whether a connection can take several commands at once. If not, several connections are used. */
    default boolean pipelines() {
        return true;
    }

    /** A connection for commands. One thread owns it, and closes it after its first failure. */
    interface Connection {
        /**
         * Writes each command once, and passes the replies to the consumer in order. A reply is a {@code Long}, a
         * {@code byte[]}, null, a {@code List} of those, or a {@link Fault#reply refusal}.
         */
        void exchange(List<byte[][]> commands, Consumer<Object> replies);

        /** Is asked before each exchange. It returns false if the connection is known to be of no more use. */
        boolean isUsable();

        void close();
    }

    /** A connection for one subscription. */
    interface Feed {
        /** Subscribes, and blocks until the feed fails or is closed. The callbacks may run on any thread. */
        void listen(byte[] channel, Runnable subscribed, Consumer<byte[]> messages);

        /** Returns false if hand-offs are now published on another server. It does not block. */
        default boolean isCurrent() {
            return true;
        }

        /** Makes {@link #listen} end. Any thread may call it, at any time and more than once. It does not block. */
        void close();
    }
}
