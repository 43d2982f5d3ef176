package io.github.lualock.internal;

import io.github.lualock.Hold;
import io.github.lualock.LockException;
import io.github.lualock.LockLostException;
import io.github.lualock.internal.wire.Fault;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/** A hold. It owns its deadline, and ends once: by a loss or by its release. Times are in milliseconds. */
final class RedisHold implements Hold {
    private static final long MAX_RENEWAL_PAUSE = 100;

    // Redis orders two holders in time, but the Java memory model does not know that. Every release writes this and every
    // grant reads it, so a holder sees what earlier holders in this process wrote, as with any Lock.
    private static final AtomicInteger RELEASES = new AtomicInteger();

    private final Session session;
    private final Claim claim;
    private final Terms terms;
    private final long fence;
    private final Thread taker = Thread.currentThread();
    private final long grantedAt = System.nanoTime();
    // The server granted the lock between the request and now. Each bound counts from the end that keeps its promise.
    private final Moment maxHoldEnd;
    private final Deadline minHoldEnd;

    // The monitor guards the rest. Nothing blocks inside it.
    private final List<Consumer<? super LockLostException>> callbacks = new ArrayList<>();
    private Moment deadline;
    // It is null for a fixed lease, and while a renewal is in flight.
    private Moment renewalDue;
    private Fault renewalFault;
    private Future<?> timer;
    private boolean ended;
    // Why the hold was lost, if it was.
    private String loss;
    private Retry<Boolean> release;

    RedisHold(Session session, Claim claim, Answer.Grant grant) {
        RELEASES.get();
        this.session = session;
        this.claim = claim;
        terms = claim.terms();
        fence = grant.fence();
        maxHoldEnd = grant.sentAt().plus(terms.maxHold());
        minHoldEnd = terms.minHold() > 0 ? Deadline.in(terms.minHold()) : null;
        deadline = trustedUntil(grant.sentAt(), terms.firstLease(), terms.firstLease());
        renewalDue = terms.renews() ? grant.sentAt().plus(terms.ttl() / 3) : null;
    }

    /**
     * A lease counts from its request. Its last part, a tenth of the TTL, is a margin for drifting clocks and late timers.
     * The lease is shorter than the TTL if the maximum hold has cut it.
     */
    static Moment trustedUntil(Moment sentAt, long ttl, long lease) {
        return sentAt.plus(lease - (ttl + 9) / 10);
    }

    @Override
    public String token() {
        return claim.token();
    }

    @Override
    public long fence() {
        if (!terms.fence()) {
            throw new IllegalStateException(terms.name() + " was taken without a fence: ask for one in its options");
        }
        return fence;
    }

    @Override
    public synchronized boolean isHeld() {
        if (!ended && deadline.hasPassed()) {
            boolean atMaximum = maxHoldEnd.remaining() <= terms.firstLease() / 10 + 1;
            lose(atMaximum ? "it reached its maximum hold" : "its lease ran out before Redis confirmed a longer one");
        }
        return !ended;
    }

    @Override
    public synchronized void check() {
        if (!isHeld()) {
            throw loss == null ? new LockLostException(terms.name() + " has been released", null) : lossException();
        }
    }

    @Override
    public synchronized void onLoss(Consumer<? super LockLostException> callback) {
        Objects.requireNonNull(callback, "the callback is null");
        isHeld();
        callbacks.add(callback);
        if (loss != null) {
            runCallbacks();
        }
    }

    @Override
    public void extend() {
        extendTo(terms.ttl());
    }

    @Override
    public void extend(Duration ttl) {
        long lease = Terms.millis(Limits.checkLease("ttl", ttl));
        check();
        long left = maxHoldEnd.remaining();
        Limits.demand(lease <= left, "ttl must be at most the " + left + " ms that are left of maxHold", ttl);
        extendTo(lease);
    }

    private void extendTo(long ttl) {
        check();
        try {
            Retry.call(session, "extend", terms.name(), () -> extendOnce(ttl));
        } finally {
            check();
        }
    }

    @Override
    public void release() {
        finishRelease(beginRelease(minHoldEnd));
    }

    @Override
    public void releaseAfter(Duration delay) {
        Deadline keepUntil = Deadline.in(Terms.millis(Limits.checkMinHold("the delay", delay)));
        if (terms.isShared()) {
            throw new IllegalArgumentException("a shared hold cannot be kept after its release");
        }
        finishRelease(beginRelease(minHoldEnd == null ? keepUntil : keepUntil.orLater(minHoldEnd)));
    }

    @Override
    public void close() {
        try {
            release();
        } catch (LockLostException e) {
            throw e;
        } catch (LockException e) {
            session.warn("a lock may be left to expire: " + e.getMessage());
        }
    }

    /** Ends the hold because the locker closes. Returns true if its work cannot still be running on the thread that took it. */
    synchronized boolean abort() {
        lose("the locker was closed");
        return taker == Thread.currentThread() || !taker.isAlive();
    }

    /** Starts the release, and does not wait for it. */
    void releaseInBackground() {
        beginRelease(minHoldEnd);
    }

    // Even after a loss the key may be ours, and freeing it spares the next holder a wait.
    private synchronized Retry<Boolean> beginRelease(Deadline keepUntil) {
        if (release == null) {
            isHeld();
            RELEASES.incrementAndGet();
            // The hold counts as work until the release does, so that a closing locker sees no gap between them.
            CompletableFuture<Void> handedOver = new CompletableFuture<>();
            session.keepOpenFor(handedOver);
            end();
            release = claim.release(deadline, keepUntil);
            handedOver.complete(null);
            release.result().thenAccept(this::noteRelease);
        }
        return release;
    }

    private void finishRelease(Retry<Boolean> attempts) {
        try {
            noteRelease(attempts.await("release", terms.name()));
        } finally {
            synchronized (this) {
                if (loss != null) {
                    throw lossException();
                }
            }
        }
    }

    private synchronized void noteRelease(boolean wasHeld) {
        if (!wasHeld) {
            lose("it was gone when it was released");
        }
    }

    /** Sets the one timer: for the next renewal, or else for the deadline. */
    synchronized void schedule() {
        if (timer != null) {
            timer.cancel(false);
        }
        if (!ended) {
            long delay = Math.min(deadline.remaining(), renewalDue == null ? Terms.FOREVER : renewalDue.remaining());
            timer = session.schedule(() -> {
                poll();
                schedule();
            }, delay);
        }
    }

    /** Reads the clocks, and does what is due. */
    void poll() {
        synchronized (this) {
            if (!isHeld() || renewalDue == null || !renewalDue.hasPassed()) {
                return;
            }
            renewalDue = null;
        }
        Moment next = Moment.now().plus(terms.ttl() / 3);
        extendOnce(terms.ttl()).whenComplete((unused, failure) -> noteRenewal(next, failure == null ? null : Fault.of(failure)));
    }

    private synchronized void noteRenewal(Moment next, Fault fault) {
        if (!isHeld()) {
            return;
        }
        if (fault != null) {
            session.observer().renewalFailed();
        }
        renewalFault = fault;
        renewalDue = fault == null ? next : Moment.now().plus(Math.min(terms.ttl() / 10, MAX_RENEWAL_PAUSE) + 1);
        schedule();
    }

    private CompletableFuture<Void> extendOnce(long ttl) {
        return claim.extend(() -> isHeld() ? Math.max(1, Math.min(ttl, maxHoldEnd.remaining())) : 0)
                .thenAccept(lease -> noteLease(ttl, lease));
    }

    private synchronized void noteLease(long ttl, Claim.Lease lease) {
        // Loss is final: the holder may have been told, so a late success is ignored.
        if (!isHeld()) {
            return;
        }
        if (lease == null) {
            lose("its key is gone or has another holder");
        } else {
            deadline = deadline.orLater(trustedUntil(lease.sentAt(), ttl, lease.millis()));
        }
    }

    private void lose(String why) {
        if (loss == null) {
            loss = why;
            session.observer().lost();
            session.warn(terms.name() + " was lost: " + why);
            runCallbacks();
            end();
        }
    }

    private void end() {
        if (!ended) {
            ended = true;
            schedule();
            session.observer().held(Duration.ofNanos(System.nanoTime() - grantedAt));
            session.remove(this);
        }
    }

    private void runCallbacks() {
        for (Consumer<? super LockLostException> callback : callbacks) {
            LockLostException exception = lossException();
            session.callBack(() -> callback.accept(exception));
        }
        callbacks.clear();
    }

    /** Each caller gets its own. Try-with-resources cannot add an exception to itself as a suppressed one. */
    private LockLostException lossException() {
        return Failures.lost(terms.name(), loss, renewalFault);
    }

    @Override
    public String toString() {
        return "hold of " + terms.name();
    }
}
