package io.github.lualock.internal;

import static io.github.lualock.internal.wire.Resp.list;
import static io.github.lualock.internal.wire.Resp.number;
import static io.github.lualock.internal.wire.Resp.words;
import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;

import io.github.lualock.internal.Answer.Grant;
import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Request;
import io.github.lualock.internal.wire.Script;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * One caller's effort to get a lock. A hold keeps its claim, because every request for the token goes through it. That
 * is how it makes sure that no request follows the release.
 */
final class Claim {
    private static final long PLACE_TTL = 5000;
    // A release is retried for this long, even after its caller has left, so that a short outage leaves no key behind.
    private static final long RELEASE_RETRY_TIME = 30_000;

    private final Session session;
    private final Terms terms;

    // The monitor guards these two. The release waits until the pending requests have ended.
    private final Map<Request, CompletableFuture<?>> pending = new HashMap<>();
    private boolean released;

    // These need no monitor. Only one request at a time changes them, and the release waits for every request to end.
    private volatile String token;
    // The token that was granted the lock, from the start of a move until that token's release. See move.
    private volatile String oldToken;
    private volatile boolean mayHaveHold;
    private volatile boolean mayHavePlace;

    /** A lease that Redis has confirmed, and when it was asked for. */
    record Lease(Moment sentAt, long millis) {
    }

    Claim(Session session, Terms terms) {
        this.session = session;
        this.terms = terms;
        token = Tokens.next(terms.label());
    }

    Terms terms() {
        return terms;
    }

    String token() {
        return token;
    }

    /**
     * Asks for the lock once. A waiter also takes or refreshes its place. A hand-off to that place publishes the
     * message on the channel, unless the channel is empty. If a fault interrupts a move, the next call continues that
     * move.
     */
    CompletableFuture<Answer> acquire(String channel, String message, boolean urgent) {
        if (oldToken != null) {
            return move().thenCompose(grant -> grant != null ? completedFuture(grant)
                    : dropOldPlace().thenCompose(dropped -> acquire(channel, message, urgent)));
        }
        // The queue is tried every time, because a waiter with no place gets no turn while others have one.
        return QueueKey.orWithout(ask(true, channel, message, urgent), () -> ask(false, "", "", urgent).thenCompose(answer ->
                answer instanceof Grant && beginMove() ? acquire(channel, message, true) : completedFuture(answer)));
    }

    private CompletableFuture<Answer> ask(boolean withQueue, String channel, String message, boolean urgent) {
        Name name = terms.name();
        byte[] second = withQueue ? name.queueKey() : name.key();
        byte[][] keys = terms.fence() ? words(name.key(), second, name.fenceKey()) : withQueue ? words(name.key(), second) : words(second);
        boolean takesPlace = withQueue && !terms.isTry();
        byte[][] args = words(token, terms.firstLease(), terms.limit(), takesPlace ? PLACE_TTL : "", channel,
                channel.isEmpty() ? "" : message, 1);
        return send(Scripts.ACQUIRE, keys, urgent, () -> args, (reply, sentAt) -> {
            if (reply instanceof Fault fault) {
                mayHaveHold |= fault.mayHaveRun();
                mayHavePlace |= fault.mayHaveRun() && takesPlace;
                throw fault;
            }
            Answer answer = Answer.of(list(reply), sentAt);
            mayHaveHold |= answer instanceof Grant;
            mayHavePlace |= answer instanceof Answer.Refusal refusal && refusal.queued();
            return answer;
        });
    }

    /**
     * Takes a new token if the present one may still have a place.
     *
     * <p>A grant without the queue leaves the token's place there. If a hold with that token were revoked, a hand-off
     * could give it back, and the holder would never learn of the gap.
     */
    private synchronized boolean beginMove() {
        if (!mayHavePlace || released) {
            return false;
        }
        oldToken = token;
        token = Tokens.successor(token);
        mayHavePlace = false;
        return true;
    }

    /** Moves the hold from the old token to the present one. The result is null if the hold is gone. */
    private CompletableFuture<Answer> move() {
        Name name = terms.name();
        byte[][] keys = terms.fence() ? words(name.key(), name.fenceKey()) : words(name.key());
        byte[][] args = words(token, terms.firstLease(), oldToken);
        return send(Scripts.RESUME, keys, true, () -> args, (reply, sentAt) -> {
            List<?> parts = list(resultOf(reply));
            return number(parts.get(0)) == 1 ? new Grant(sentAt, terms.fence() ? number(parts.get(1)) : 0, false) : null;
        });
    }

    /** Releases the old token, whose place could otherwise still be handed the lock. */
    private CompletableFuture<Void> dropOldPlace() {
        return Release.once(session, terms, oldToken).thenRun(() -> oldToken = null);
    }

    /**
     * Asks once for a longer lease. The result is null if the hold is gone.
     *
     * @param lease is read just before the write. If it gives 0, nothing is sent.
     */
    CompletableFuture<Lease> extend(LongSupplier lease) {
        AtomicReference<Long> asked = new AtomicReference<>();
        Supplier<byte[][]> args = () -> {
            asked.set(lease.getAsLong());
            return asked.get() > 0 ? words(token, asked.get()) : null;
        };
        return send(Scripts.EXTEND, words(terms.name().key()), true, args,
                (reply, sentAt) -> number(resultOf(reply)) == 1 ? new Lease(sentAt, asked.get()) : null);
    }

    /**
     * Sends any request but a release.
     *
     * @param read gets the reply or the fault, and the time just before the write that it belongs to
     */
    private <T> CompletableFuture<T> send(Script script, byte[][] keys, boolean urgent, Supplier<byte[][]> args,
            BiFunction<Object, Moment, T> read) {
        AtomicReference<Moment> sentAt = new AtomicReference<>();
        Request request = new Request(script, keys, urgent, () -> {
            sentAt.set(Moment.now());
            return args.get();
        });
        CompletableFuture<T> result = request.reply()
                .handle((reply, failure) -> read.apply(failure == null ? reply : Fault.of(failure), sentAt.get()));
        synchronized (this) {
            if (released) {
                return failedFuture(Fault.never("the lock has been released"));
            }
            pending.put(request, result);
        }
        result.whenComplete((value, failure) -> forget(request));
        session.send(request);
        return result;
    }

    private synchronized void forget(Request request) {
        pending.remove(request);
    }

    private static Object resultOf(Object reply) {
        if (reply instanceof Fault fault) {
            throw fault;
        }
        return reply;
    }

    /**
     * Frees the lock or leaves the queue, once all earlier requests have ended. It sends nothing if Redis can have nothing
     * of ours. The result tells whether the token held the lock until then.
     *
     * @param trustedUntil is the hold's deadline, or null if there was no hold
     * @param keepUntil is when the minimum hold ends, or null
     */
    Retry<Boolean> release(Moment trustedUntil, Deadline keepUntil) {
        Map<Request, CompletableFuture<?>> earlier;
        Release release;
        synchronized (this) {
            released = true;
            earlier = Map.copyOf(pending);
            release = new Release(session, terms, token, oldToken, trustedUntil, keepUntil);
        }
        earlier.keySet().forEach(Request::abandon);

        Retry<Boolean> retry = new Retry<>(session, release::attempt);
        session.keepOpenFor(retry.result());
        CompletableFuture.allOf(earlier.values().toArray(new CompletableFuture<?>[0])).whenComplete((unused, failure) -> {
            if (mayHaveHold || mayHavePlace) {
                retry.start(Deadline.in(RELEASE_RETRY_TIME));
            } else {
                retry.skip(false);
            }
        });
        return retry;
    }
}
