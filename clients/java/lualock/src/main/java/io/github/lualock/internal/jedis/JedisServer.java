package io.github.lualock.internal.jedis;

import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Resp;
import io.github.lualock.internal.wire.Server;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import redis.clients.jedis.BinaryJedisPubSub;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;

/** One server, on Jedis. */
record JedisServer(Callable<redis.clients.jedis.Connection> dialer) implements Server {
    @Override
    public Connection connect() {
        return new Commands(dial());
    }

    @Override
    public Feed openFeed() {
        return new Messages(dial());
    }

    private redis.clients.jedis.Connection dial() {
        try {
            redis.clients.jedis.Connection connection = dialer.call();
            connection.setSoTimeout((int) SILENCE_TIMEOUT.toMillis());
            return connection;
        } catch (Exception e) {
            throw Fault.replyIn(e, JedisDataException.class).orElseGet(() -> Fault.notSent(e));
        }
    }

    private static final class Commands implements Connection {
        private static final Duration IDLE_BEFORE_PING = Duration.ofMillis(100);

        private final redis.clients.jedis.Connection connection;
        private long lastReplyAt = System.nanoTime();

        Commands(redis.clients.jedis.Connection connection) {
            this.connection = connection;
        }

        @Override
        public void exchange(List<byte[][]> commands, Consumer<Object> replies) {
            for (byte[][] words : commands) {
                connection.sendCommand(() -> words[0], Arrays.copyOfRange(words, 1, words.length));
            }
            for (int i = 0; i < commands.size(); i++) {
                replies.accept(read());
            }
        }

        private Object read() {
            try {
                return plain(connection.getOne());
            } catch (JedisDataException e) {
                return Fault.reply(e.getMessage());
            } finally {
                lastReplyAt = System.nanoTime();
            }
        }

        /** In RESP3, Jedis gives a map as a list of entries. */
        private static Object plain(Object reply) {
            if (!(reply instanceof List<?> items)) {
                return reply;
            }
            List<Object> flat = new ArrayList<>();
            for (Object item : items) {
                if (item instanceof Map.Entry<?, ?> entry) {
                    flat.add(plain(entry.getKey()));
                    flat.add(plain(entry.getValue()));
                } else {
                    flat.add(plain(item));
                }
            }
            return flat;
        }

        /**
         * Sends a PING if the connection has been idle. Nobody reads an idle Jedis connection, so we would not notice
         * that the server has closed it. A release written to it would count as one whose reply was lost. That would
         * excuse the 0 from its repeat, and so hide a lock that was lost in a restart.
         */
        @Override
        public boolean isUsable() {
            if (System.nanoTime() - lastReplyAt < IDLE_BEFORE_PING.toNanos()) {
                return true;
            }
            try {
                exchange(List.<byte[][]>of(Resp.words("PING")), anyReply -> { });
                return true;
            } catch (JedisConnectionException e) {
                return false;
            }
        }

        @Override
        public void close() {
            connection.disconnect();
        }
    }

    private static final class Messages implements Feed {
        private final redis.clients.jedis.Connection connection;
        private volatile boolean closed;

        Messages(redis.clients.jedis.Connection connection) {
            this.connection = connection;
        }

        @Override
        public void listen(byte[] channel, Runnable subscribed, Consumer<byte[]> messages) {
            BinaryJedisPubSub listener = new BinaryJedisPubSub() {
                @Override
                public void onSubscribe(byte[] to, int count) {
                    // If the feed was closed just before it subscribed, Jedis has opened the connection again.
                    if (closed) {
                        throw Fault.never("the feed is closed");
                    }
                    subscribed.run();
                }

                @Override
                public void onMessage(byte[] from, byte[] message) {
                    messages.accept(message);
                }
            };
            try {
                if (!closed) {
                    listener.proceed(connection, channel);
                }
            } catch (JedisDataException e) {
                throw Fault.reply(e.getMessage());
            } finally {
                close();
            }
        }

        @Override
        public void close() {
            closed = true;
            try {
                connection.disconnect();
            } catch (JedisConnectionException ignored) {
                // It could not flush, and has closed the socket all the same.
            }
        }
    }
}
