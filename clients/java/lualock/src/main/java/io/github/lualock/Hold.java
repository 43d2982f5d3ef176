package io.github.lualock;

import java.time.Duration;
import java.util.function.Consumer;

/**
 * One hold of a lock. It belongs to no thread, and renews itself every third of its TTL unless its lease is
 * {@linkplain LockOptions#withFixedLease() fixed}. It ends once: by its release or by a loss.
 *
 * <p>It is lost when a renewal finds the lock gone, or when only a tenth of its lease is left. A loss is final.
 * No method here is cut short by an interrupt, and none waits longer than 3 s.
 */
public interface Hold extends AutoCloseable {
    /** Returns the value at the lock's key: a version 7 UUID, and the label if there is one. */
    String token();

    /**
     * Returns a number that rises with every fenced grant of this lock.
     *
     * @throws IllegalStateException if the options did not {@linkplain LockOptions#withFence() ask for one}
     */
    long fence();

    /** Tells whether the hold can still be trusted. It reads the clocks, and does not ask Redis. */
    boolean isHeld();

    /**
     * Throws unless {@link #isHeld()}. Call it before a write.
     *
     * @throws LockLostException if the hold was lost or released
     */
    void check();

    /**
     * Has the callback run once if the hold is lost, or has been. All of a locker's callbacks run on one thread, so a
     * slow one delays the others. It delays no renewal.
     */
    void onLoss(Consumer<? super LockLostException> callback);

    /**
     * Renews the lease now. That also shows that Redis still has this hold.
     *
     * @throws LockLostException if the hold has ended
     */
    void extend();

    /**
     * Makes the lease last at least so long from now. It never shortens a lease.
     *
     * @throws IllegalArgumentException if that is not from 10 ms to 30 days, or reaches past the maximum hold
     * @throws LockLostException if the hold has ended
     */
    void extend(Duration ttl);

    /**
     * Frees the lock. A second call sends nothing, and reports how the first has ended.
     *
     * @throws LockLostException if the hold was lost before, so that the work may have overlapped with another's
     * @throws LockUnavailableException if Redis has not answered in 3 s. The locker goes on trying for 30 s.
     */
    void release();

    /**
     * Does what {@link #release()} does, but the lock stays taken for the delay, or until its lease ends if that is
     * sooner.
     *
     * @throws IllegalArgumentException if the delay is not from 0 to 30 days, or the hold is shared
     */
    void releaseAfter(Duration delay);

    /**
     * Does what {@link #release()} does, but throws only for a loss. Any other failure is logged and leaves the lock to
     * expire, since work that was done under the lock must not look failed.
     */
    @Override
    void close();
}
