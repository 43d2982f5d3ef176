package io.github.lualock.internal;

import io.github.lualock.LockLostException;
import io.github.lualock.internal.wire.Fault;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * The life of a hold. It owns the deadline, renews, and ends once: by a loss or by its release. No method blocks, so the
 * timer and the links may call them. Times are in milliseconds.
 */
final class HoldState {
    private static final long MAX_RENEWAL_PAUSE = 100;

    // Redis puts two holders in order, but the Java memory model does not know that. Every release writes this counter
    // and every grant reads it, which makes a happens-before edge. So a holder sees what earlier holders in this
    // process wrote, as with any Lock.
    private static final AtomicInteger RELEASES = new AtomicInteger();

    private final Session session;
    private final Claim claim;
    private final Terms terms;
    private final Thread taker = Thread.currentThread();
    private final long grantedAt = System.nanoTime();
    // The server granted the lock at some time between the request and now. The maximum counts from the earliest such
    // time and the minimum from the latest, so that both promises are kept.
    private final Moment maxHoldEnd;
    private final Deadline minHoldEnd;

    // The monitor guards the rest.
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

    HoldState(Session session, Claim claim, Moment sentAt) {
        RELEASES.get();
        this.session = session;
        this.claim = claim;
        terms = claim.terms();
        maxHoldEnd = sentAt.plus(terms.maxHold());
        minHoldEnd = terms.minHold() > 0 ? Deadline.in(terms.minHold()) : null;
        deadline = trustedUntil(sentAt, terms.firstLease(), terms.firstLease());
        renewalDue = terms.renews() ? sentAt.plus(terms.ttl() / 3) : null;
    }

    /**
     * Returns the deadline of a lease. A lease counts from its request, and ends with a safety margin of a tenth of the
     * TTL, which allows for drifting clocks and late timers. The lease is shorter than the TTL if the maximum hold has
     * cut it.
     */
    static Moment trustedUntil(Moment sentAt, long ttl, long lease) {
        return sentAt.plus(lease - (ttl + 9) / 10);
    }

    /** Reads the clocks, and ends the hold if its deadline has passed. */
    synchronized boolean isHeld() {
        if (!ended && deadline.hasPassed()) {
            boolean atMaximum = leftOfMaxHold() <= terms.firstLease() / 10 + 1;
            lose(atMaximum ? "it reached its maximum hold" : "its lease ran out before Redis confirmed a longer one");
        }
        return !ended;
    }

    /**
     * Throws a new exception each time. If the work and {@code close} threw the same one, try-with-resources would fail
     * as it added that exception to itself as a suppressed one.
     */
    synchronized void throwIfLost() {
        if (loss != null) {
            throw Failures.lost(terms.name(), loss, renewalFault);
        }
    }

    long leftOfMaxHold() {
        return maxHoldEnd.remaining();
    }

    synchronized void onLoss(Consumer<? super LockLostException> callback) {
        isHeld();
        callbacks.add(callback);
        if (loss != null) {
            runCallbacks();
        }
    }

    /** Sets the hold's one timer, for the next renewal or the deadline, whichever is first. */
    synchronized void schedule() {
        if (timer != null) {
            session.background().cancel(timer);
        }
        if (!ended) {
            long delay = Math.min(deadline.remaining(), renewalDue == null ? Terms.FOREVER : renewalDue.remaining());
            timer = session.background().schedule(() -> {
                poll();
                schedule();
            }, delay);
        }
    }

    /** Reads the clocks. It ends the hold if the deadline has passed, and starts a renewal if one is due. */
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
        renewalFault = fault;
        renewalDue = fault == null ? next : Moment.now().plus(Math.min(terms.ttl() / 10, MAX_RENEWAL_PAUSE) + 1);
        schedule();
        if (fault != null) {
            session.observer().renewalFailed();
        }
    }

    CompletableFuture<Void> extendOnce(long ttl) {
        return claim.extend(() -> isHeld() ? Math.max(1, Math.min(ttl, leftOfMaxHold())) : 0).thenAccept(lease -> noteLease(ttl, lease));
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

    /** Starts the release, unless it has started. The lock stays taken for the rest of its minimum hold. */
    Retry<Boolean> release() {
        return releaseAt(minHoldEnd);
    }

    /** Like {@link #release()}, but keeps the lock taken for at least the delay. */
    Retry<Boolean> releaseAfter(long delay) {
        return releaseAt(minHoldEnd == null ? Deadline.in(delay) : Deadline.in(delay).orLater(minHoldEnd));
    }

    /** Releases a hold that its caller never got. No work has run under it, so the minimum hold does not apply. */
    void giveBack() {
        releaseAt(null);
    }

    /** A lost hold is released too. The key may still have our token, and freeing it spares the next holder a wait. */
    private synchronized Retry<Boolean> releaseAt(Deadline keepUntil) {
        if (release == null) {
            boolean wasHeld = isHeld();
            ended = true;
            RELEASES.incrementAndGet();
            // The session learns of the release before it forgets the hold, so a closing locker never finds both gone.
            release = claim.release(deadline, keepUntil);
            if (wasHeld) {
                leaveSession();
            }
            release.result().thenAccept(this::noteRelease);
        }
        return release;
    }

    synchronized void noteRelease(boolean wasHeld) {
        if (!wasHeld) {
            lose("it was gone when it was released");
        }
    }

    /** Ends the hold because the locker closes. Returns true if its work cannot still be running on the thread that took it. */
    synchronized boolean abort() {
        if (ended) {
            return false;
        }
        lose("the locker was closed");
        return taker == Thread.currentThread() || !taker.isAlive();
    }

    private void lose(String why) {
        if (loss != null) {
            return;
        }
        boolean wasHeld = !ended;
        loss = why;
        ended = true;
        // The callbacks and the warning may need a new thread, which can fail to start. The hold must still leave the
        // session.
        try {
            runCallbacks();
            session.warn(terms.name() + " was lost: " + why);
            session.observer().lost();
        } finally {
            if (wasHeld) {
                leaveSession();
            }
        }
    }

    private void leaveSession() {
        schedule();
        session.remove(this);
        session.observer().held(Duration.ofNanos(System.nanoTime() - grantedAt));
    }

    private void runCallbacks() {
        for (Consumer<? super LockLostException> callback : callbacks) {
            LockLostException exception = Failures.lost(terms.name(), loss, renewalFault);
            session.callBack(() -> callback.accept(exception));
        }
        callbacks.clear();
    }
}
