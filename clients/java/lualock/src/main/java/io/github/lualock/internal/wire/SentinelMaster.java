package io.github.lualock.internal.wire;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Whichever server the Sentinels name.
 *
 * <p>After a failover the old master takes writes for some seconds, and nothing in its replies shows that it has been
 * replaced. So a connection counts as usable only while recent answers of the Sentinels agree with it.
 */
final class SentinelMaster implements Server {
    private final Sentinels sentinels;
    private final Function<Address, Server> servers;

    SentinelMaster(Sentinels sentinels, Function<Address, Server> servers) {
        this.sentinels = sentinels;
        this.servers = servers;
    }

    @Override
    public Connection connect() {
        Address address = sentinels.master();
        Connection connection;
        try {
            connection = servers.apply(address).connect();
        } catch (RuntimeException e) {
            sentinels.noteFailure(address);
            throw e;
        }
        return new Connection() {
            @Override
            public void exchange(List<byte[][]> commands, Consumer<Object> replies) {
                connection.exchange(commands, reply -> {
                    if (reply instanceof Fault fault && fault.code().equals("READONLY")) {
                        sentinels.noteFailure(address);
                    }
                    replies.accept(reply);
                });
            }

            @Override
            public boolean isUsable() {
                return address.equals(sentinels.master()) && connection.isUsable();
            }

            @Override
            public void close() {
                connection.close();
            }
        };
    }

    @Override
    public Feed openFeed() {
        Address address = sentinels.master();
        Feed feed = servers.apply(address).openFeed();
        return new Feed() {
            @Override
            public void listen(byte[] channel, Runnable subscribed, Consumer<byte[]> messages) {
                feed.listen(channel, subscribed, messages);
            }

            @Override
            public boolean isCurrent() {
                return sentinels.lastNamed(address);
            }

            @Override
            public void close() {
                feed.close();
            }
        };
    }
}
