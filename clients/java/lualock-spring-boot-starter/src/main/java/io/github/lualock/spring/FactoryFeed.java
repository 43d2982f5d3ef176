package io.github.lualock.spring;

import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Server;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.springframework.data.redis.connection.Message;
import org.springframework.data.redis.connection.MessageListener;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.Subscription;
import org.springframework.data.redis.connection.SubscriptionListener;

/**
 * A subscription on a borrowed connection. On Jedis, {@code subscribe} blocks until the subscription ends. On other
 * libraries it returns at once. This class handles both.
 */
final class FactoryFeed implements Server.Feed {
    private final RedisConnection connection;
    private final CompletableFuture<Void> closed = new CompletableFuture<>();
    // The monitor guards these two. blocked is true while the subscription is confirmed and the subscribe call has not
    // returned.
    private boolean blocked;
    private boolean returned;

    FactoryFeed(RedisConnection connection) {
        this.connection = connection;
    }

    @Override
    public void listen(byte[] channel, Runnable subscribed, Consumer<byte[]> messages) {
        try (connection) {
            try {
                connection.subscribe(new Listener(subscribed, messages), channel);
            } finally {
                noteReturn();
            }
            if (connection.isSubscribed()) {
                subscribed.run();
                closed.join();
                connection.getSubscription().close();
            }
        } catch (RuntimeException e) {
            throw DriverErrors.replyIn(e).orElseGet(() -> Fault.notSent(e));
        }
    }

    @Override
    public synchronized void close() {
        closed.complete(null);
        Subscription subscription = blocked ? connection.getSubscription() : null;
        blocked = false;
        try {
            if (subscription != null) {
                subscription.close();
            }
        } catch (RuntimeException ignored) {
            // The connection has failed, which ends the call that blocks as well.
        }
    }

    private synchronized void noteReturn() {
        returned = true;
        blocked = false;
    }

    private synchronized void noteBlocked() {
        blocked = !returned;
        if (closed.isDone()) {
            close();
        }
    }

    private final class Listener implements MessageListener, SubscriptionListener {
        private final Thread caller = Thread.currentThread();
        private final Runnable subscribed;
        private final Consumer<byte[]> messages;

        Listener(Runnable subscribed, Consumer<byte[]> messages) {
            this.subscribed = subscribed;
            this.messages = messages;
        }

        @Override
        public void onChannelSubscribed(byte[] channel, long count) {
            if (Thread.currentThread() == caller) {
                noteBlocked();
            }
            subscribed.run();
        }

        @Override
        public void onMessage(Message message, byte[] pattern) {
            messages.accept(message.getBody());
        }
    }
}
