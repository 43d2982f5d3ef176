package io.github.lualock.internal;

import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Resp;
import io.github.lualock.internal.wire.Router;
import io.github.lualock.internal.wire.Server;
import io.github.lualock.internal.wire.Threads;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;

/**
 * A locker's inbox: the subscription whose hand-off messages wake its waiters. It has one connection and one thread,
 * only while someone waits and for a moment after. If it fails, no wait fails: the waiters poll instead. Times are in
 * milliseconds.
 */
final class Subscriber {
    private static final long SUBSCRIBE_TIMEOUT = 3000;
    private static final long LINGER = 5000;
    private static final long MIN_REDIAL_PAUSE = 100;
    private static final long MAX_REDIAL_PAUSE = 5000;
    private static final int MAX_QUICK_REDIALS = 3;
    // A waiter can learn of a hand-off from a reply, before the message arrives. If no message has come this much
    // later, we conclude that messages do not reach us.
    private static final long MESSAGE_GRACE = 500;

    private final Router router;
    private final BiConsumer<String, String> warnOnce;
    private final String channel = "lualock:" + UUID.randomUUID();
    private final Map<String, CompletableFuture<Boolean>> hints = new ConcurrentHashMap<>();
    private volatile boolean confirmed;
    // It is set when a waiter finds a hand-off that had no message. Any message clears it.
    private volatile Deadline messageOverdueAt;

    // The monitor guards the rest. The subscription is null only when it has no thread, so there are never two.
    private Subscription subscription;
    private Deadline redialAt = Deadline.in(0);
    private Deadline lingerUntil = Deadline.in(0);
    private int failures;
    private boolean closed;

    Subscriber(Router router, BiConsumer<String, String> warnOnce) {
        this.router = router;
        this.warnOnce = warnOnce;
    }

    /** Returns the channel while it is subscribed to, and otherwise the empty string. */
    String channel() {
        return confirmed ? channel : "";
    }

    int waiters() {
        return hints.size();
    }

    /**
     * Completes when the waiter should ask again: with true for its message, and with false if the subscription has
     * begun or ended. Call it before asking, since a message can overtake the reply.
     */
    CompletableFuture<Boolean> nextHint(String message) {
        CompletableFuture<Boolean> hint = new CompletableFuture<>();
        hints.put(message, hint);
        return hint;
    }

    void forget(String message) {
        hints.remove(message);
    }

    /** Records that a waiter found the lock handed off to it, though no message had come. */
    void missed() {
        if (messageOverdueAt == null) {
            messageOverdueAt = Deadline.in(MESSAGE_GRACE);
        }
    }

    /**
     * Subscribes if needed, on behalf of a waiter with a place for the name. Returns whether messages can be expected.
     */
    synchronized boolean listen(Name name) {
        Deadline since = messageOverdueAt;
        boolean missesMessages = since != null && since.hasPassed();
        if (missesMessages) {
            warnOnce.accept("hand-off messages do not arrive, so waiters poll", "scripts may be denied PUBLISH");
        }
        lingerUntil = Deadline.in(LINGER);
        if (subscription != null && subscription.isStale(missesMessages)) {
            subscription.hangUp();
        }
        if (subscription == null && redialAt.hasPassed() && !closed) {
            Subscription next = new Subscription(router.serverFor(name.key()));
            Threads.named("subscriber").newThread(next).start();
            subscription = next;
        }
        return confirmed && !missesMessages;
    }

    synchronized void hangUpIfIdle() {
        if (subscription != null && lingerUntil.hasPassed()) {
            subscription.hangUp();
        }
    }

    synchronized void close() {
        closed = true;
        if (subscription != null) {
            subscription.hangUp();
        }
        wakeAll();
    }

    private void wakeAll() {
        hints.values().forEach(hint -> hint.complete(false));
    }

    private void hear(byte[] message) {
        messageOverdueAt = null;
        CompletableFuture<Boolean> hint = hints.get(Resp.text(message));
        if (hint != null) {
            hint.complete(true);
        }
    }

    /** One connection's life. The subscriber's monitor guards it. */
    private final class Subscription implements Runnable {
        private final Server server;
        private final Deadline confirmBy = Deadline.in(SUBSCRIBE_TIMEOUT);
        private final Deadline keepAtLeastUntil = Deadline.in(MAX_REDIAL_PAUSE);
        private Server.Feed feed;
        private boolean hungUp;

        Subscription(Server server) {
            this.server = server;
        }

        @Override
        public void run() {
            Fault fault = Fault.notNow("the connection was closed");
            try {
                Server.Feed opened = server.openFeed();
                adopt(opened);
                opened.listen(Resp.words(channel)[0], this::confirm, Subscriber.this::hear);
            } catch (RuntimeException | LinkageError e) {
                fault = Fault.notSent(e);
            } finally {
                end(fault);
            }
        }

        /** A missed message is the only sign of a connection that has gone silent. */
        boolean isStale(boolean missesMessages) {
            return confirmed ? !feed.isCurrent() || missesMessages && keepAtLeastUntil.hasPassed() : confirmBy.hasPassed();
        }

        void hangUp() {
            hungUp = true;
            if (confirmed) {
                confirmed = false;
                wakeAll();
            }
            if (feed != null) {
                feed.close();
            }
        }

        private void adopt(Server.Feed opened) {
            synchronized (Subscriber.this) {
                feed = opened;
                if (hungUp) {
                    opened.close();
                }
            }
        }

        private void confirm() {
            synchronized (Subscriber.this) {
                if (!hungUp) {
                    confirmed = true;
                    failures = 0;
                    wakeAll();
                }
            }
        }

        private void end(Fault fault) {
            synchronized (Subscriber.this) {
                subscription = null;
                if (!hungUp) {
                    // We subscribe only after the server has answered a request. So several failures in a row do not
                    // mean an outage. They mean that something, such as a proxy, closes the connection when we
                    // subscribe.
                    boolean refused = !fault.isTransient() || ++failures > MAX_QUICK_REDIALS;
                    if (refused) {
                        warnOnce.accept("cannot subscribe to hand-offs, so waiters poll", fault.getMessage());
                    }
                    redialAt = Deadline.in(refused ? MAX_REDIAL_PAUSE : MIN_REDIAL_PAUSE * failures);
                }
                hangUp();
            }
        }
    }
}
