package io.github.lualock.internal.lettuce;

import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Resp;
import io.github.lualock.internal.wire.Server;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisConnectionStateListener;
import io.lettuce.core.RedisException;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.protocol.AsyncCommand;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandType;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import io.lettuce.core.pubsub.StatefulRedisPubSubConnection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** One server, on Lettuce. */
record LettuceServer(Dialer dialer, RedisURI uri) implements Server {
    @Override
    public Connection connect() {
        return new Commands(dialer, withRefusals(() -> dialer.dial(client -> client.connect(ByteArrayCodec.INSTANCE, uri))));
    }

    @Override
    public Feed openFeed() {
        return new Messages(dialer, withRefusals(() -> dialer.dial(client -> client.connectPubSub(ByteArrayCodec.INSTANCE, uri))),
                new CompletableFuture<>());
    }

    private static <T> T withRefusals(Supplier<T> step) {
        try {
            return step.get();
        } catch (RedisException e) {
            throw Fault.replyIn(e, RedisCommandExecutionException.class).<RuntimeException>map(fault -> fault).orElse(e);
        }
    }

    private record Commands(Dialer dialer, StatefulRedisConnection<byte[], byte[]> connection) implements Connection {
        @Override
        public void exchange(List<byte[][]> commands, Consumer<Object> replies) {
            List<AsyncCommand<byte[], byte[], Object>> batch = commands.stream().map(Commands::encode).toList();
            try {
                connection.dispatch(batch);
                batch.forEach(command -> replies.accept(await(command)));
            } finally {
                // If the event loop is blocked, a command that we gave up on may not have been written yet. Cancel it,
                // or it could follow its token's release.
                batch.forEach(command -> command.cancel(false));
            }
        }

        private static AsyncCommand<byte[], byte[], Object> encode(byte[][] words) {
            CommandArgs<byte[], byte[]> args = new CommandArgs<>(ByteArrayCodec.INSTANCE);
            for (int i = 1; i < words.length; i++) {
                args.add(words[i]);
            }
            return new AsyncCommand<>(new Command<>(CommandType.valueOf(Resp.text(words[0])), new ReplyOutput(), args));
        }

        private static Object await(AsyncCommand<byte[], byte[], Object> command) {
            try {
                return command.get(SILENCE_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS);
            } catch (ExecutionException e) {
                return Fault.replyIn(e, RedisCommandExecutionException.class).orElseThrow(() -> Fault.lost(e.getCause()));
            } catch (TimeoutException | InterruptedException e) {
                throw Fault.lost(e);
            }
        }

        @Override
        public boolean isUsable() {
            return connection.isOpen();
        }

        @Override
        public void close() {
            dialer.hangUp(connection);
        }
    }

    private record Messages(Dialer dialer, StatefulRedisPubSubConnection<byte[], byte[]> connection, CompletableFuture<Void> ended)
            implements Feed {
        @Override
        public void listen(byte[] channel, Runnable subscribed, Consumer<byte[]> messages) {
            connection.addListener(new RedisConnectionStateListener() {
                @Override
                public void onRedisDisconnected(RedisChannelHandler<?, ?> handler) {
                    close();
                }
            });
            connection.addListener(new RedisPubSubAdapter<>() {
                @Override
                public void message(byte[] from, byte[] message) {
                    messages.accept(message);
                }
            });
            try {
                withRefusals(() -> {
                    connection.sync().subscribe(channel);
                    return null;
                });
                subscribed.run();
                ended.join();
            } finally {
                dialer.hangUp(connection);
            }
        }

        @Override
        public void close() {
            ended.complete(null);
        }
    }
}
