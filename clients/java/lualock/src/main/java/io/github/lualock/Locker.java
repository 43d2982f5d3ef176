package io.github.lualock;

import java.util.Optional;

/**
 * Takes locks. It is safe for any number of threads, and an application needs only one.
 *
 * <pre>{@code
 * try (Hold hold = locker.acquire("invoice:42")) {
 *     sendInvoice();
 * }
 * }</pre>
 *
 * <p>A name is the Redis key as it stands: 1 to 4,096 bytes, or a string that has so many in UTF-8.
 *
 * <p>A bad argument throws an {@link IllegalArgumentException}, or a {@link NullPointerException} if it is null,
 * before anything is sent. Every call rides out lost connections and Redis's transient replies, and throws a
 * {@link LockUnavailableException} when its time is over. Any other refusal by Redis throws a plain
 * {@link LockException} at once. A closed locker throws an {@link IllegalStateException}. The first call's time starts
 * when the locker has tried to connect, for which it has up to 10 s.
 */
public interface Locker extends AutoCloseable {
    /** Waits its turn for the lock, with the {@linkplain LockOptions#defaults() default options}. */
    default Hold acquire(String name) throws InterruptedException {
        return acquire(name, LockOptions.defaults());
    }

    /**
     * Waits its turn for the lock. Holds are not re-entrant: see {@link #asLock(String)} for one that is.
     *
     * @throws LockHeldException if the options' longest wait is over, and the lock is still held
     * @throws LockLostException if Redis takes longer to answer than the lease lasts
     * @throws InterruptedException if the thread is interrupted. It then gives up its place in the queue.
     */
    Hold acquire(String name, LockOptions options) throws InterruptedException;

    /** Like {@link #acquire(String, LockOptions)}, for a name that is not text. */
    Hold acquire(byte[] name, LockOptions options) throws InterruptedException;

    /** Takes the lock if it is free, with the default options. */
    default Optional<Hold> tryAcquire(String name) {
        return tryAcquire(name, LockOptions.defaults());
    }

    /**
     * Takes the lock if it is free and nobody waits for it. It never waits for a holder, whatever the options say,
     * and it leaves an interrupt for the caller to notice.
     */
    Optional<Hold> tryAcquire(String name, LockOptions options);

    /** Like {@link #tryAcquire(String, LockOptions)}, for a name that is not text. */
    Optional<Hold> tryAcquire(byte[] name, LockOptions options);

    /** Returns a view of the lock that a thread owns, with the default options. */
    default ThreadLock asLock(String name) {
        return asLock(name, LockOptions.defaults());
    }

    /** Returns a view of the lock that a thread owns. It sends nothing, and costs nothing to keep or to drop. */
    ThreadLock asLock(String name, LockOptions options);

    /** Like {@link #asLock(String, LockOptions)}, for a name that is not text. */
    ThreadLock asLock(byte[] name, LockOptions options);

    /** Tells who holds the lock, and how many wait for it. */
    LockState inspect(String name);

    /** Like {@link #inspect(String)}, for a name that is not text. */
    LockState inspect(byte[] name);

    /**
     * Fails every waiter, gives the holders 3 s to release, and closes the locker's connections.
     *
     * <p>A hold that is still open then is lost, and its callbacks run. It is released if the thread that took it has
     * ended, or is the one that calls this method. Otherwise its work may still be running, so it is left to expire.
     * The callbacks and the releases get 3 s each. A callback that calls this method waits all that time for itself.
     */
    @Override
    void close();
}
