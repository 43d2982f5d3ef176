package io.github.lualock.internal;

import io.github.lualock.Hold;
import io.github.lualock.LockException;
import io.github.lualock.LockLostException;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Consumer;

/** The {@link Hold} that the user gets. It checks arguments and waits for results. {@link HoldState} does the rest. */
final class RedisHold implements Hold {
    private final Session session;
    private final Claim claim;
    private final Terms terms;
    private final HoldState state;
    private final long fence;

    RedisHold(Session session, Claim claim, HoldState state, long fence) {
        this.session = session;
        this.claim = claim;
        this.state = state;
        this.fence = fence;
        terms = claim.terms();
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
    public boolean isHeld() {
        return state.isHeld();
    }

    @Override
    public void check() {
        if (!state.isHeld()) {
            state.throwIfLost();
            throw new LockLostException(terms.name() + " has been released", null);
        }
    }

    @Override
    public void onLoss(Consumer<? super LockLostException> callback) {
        state.onLoss(Objects.requireNonNull(callback, "the callback is null"));
    }

    @Override
    public void extend() {
        check();
        extendTo(terms.ttl());
    }

    @Override
    public void extend(Duration ttl) {
        long lease = Terms.millis(Limits.checkLease("ttl", ttl));
        check();
        long left = state.leftOfMaxHold();
        Limits.demand(lease <= left, "ttl must be at most the " + left + " ms that are left of maxHold", ttl);
        extendTo(lease);
    }

    private void extendTo(long ttl) {
        try {
            Retry.call(session, "extend", terms.name(), () -> state.extendOnce(ttl));
        } finally {
            // A loss matters more than whatever else went wrong.
            check();
        }
    }

    @Override
    public void release() {
        await(state.release());
    }

    @Override
    public void releaseAfter(Duration delay) {
        long millis = Terms.millis(Limits.checkMinHold("the delay", delay));
        if (terms.isShared()) {
            throw new IllegalArgumentException("a shared hold cannot be kept after its release");
        }
        await(state.releaseAfter(millis));
    }

    private void await(Retry<Boolean> release) {
        try {
            state.noteRelease(release.await("release", terms.name()));
        } finally {
            state.throwIfLost();
        }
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

    @Override
    public String toString() {
        return "hold of " + terms.name();
    }
}
