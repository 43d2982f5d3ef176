package io.github.lualock.internal;

import io.github.lualock.Hold;
import io.github.lualock.LockHeldException;
import io.github.lualock.LockOptions;
import io.github.lualock.LockState;
import io.github.lualock.Locker;
import io.github.lualock.ThreadLock;
import io.github.lualock.internal.wire.Router;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** The locker. It makes its connections and threads when it is first used. */
public final class RedisLocker implements Locker {
    private final Supplier<Router> routers;
    private final Map<LockView.Owner, LockView.Entry> entries = new ConcurrentHashMap<>();
    private final AtomicInteger waiting = new AtomicInteger();
    private volatile Observer observer = new Observer() { };

    // This guards the changes of the next two.
    private final Object lifecycle = new Object();
    private volatile Session session;
    private boolean stopped;

    /** The supplier is asked on the first use, and again on the first after a restart. It must not block. */
    public RedisLocker(Supplier<Router> routers) {
        this.routers = routers;
    }

    @Override
    public Hold acquire(String name, LockOptions options) throws InterruptedException {
        return acquire(Terms.of(Name.of(name), options), true);
    }

    @Override
    public Hold acquire(byte[] name, LockOptions options) throws InterruptedException {
        return acquire(Terms.of(Name.of(name), options), true);
    }

    @Override
    public Optional<Hold> tryAcquire(String name, LockOptions options) {
        return tryAcquire(Terms.of(Name.of(name), options));
    }

    @Override
    public Optional<Hold> tryAcquire(byte[] name, LockOptions options) {
        return tryAcquire(Terms.of(Name.of(name), options));
    }

    @Override
    public ThreadLock asLock(String name, LockOptions options) {
        return new LockView(this, entries, Terms.of(Name.of(name), options));
    }

    @Override
    public ThreadLock asLock(byte[] name, LockOptions options) {
        return new LockView(this, entries, Terms.of(Name.of(name), options));
    }

    @Override
    public LockState inspect(String name) {
        return inspect(Name.of(name));
    }

    @Override
    public LockState inspect(byte[] name) {
        return inspect(Name.of(name));
    }

    private LockState inspect(Name name) {
        return session().inspect(name);
    }

    Optional<Hold> tryAcquire(Terms terms) {
        try {
            return Optional.of(acquireUninterruptibly(terms.withMaxWait(0)));
        } catch (LockHeldException e) {
            return Optional.empty();
        }
    }

    Hold acquireUninterruptibly(Terms terms) {
        try {
            return acquire(terms, false);
        } catch (InterruptedException e) {
            throw new AssertionError("a wait that ignores interrupts has thrown for one", e);
        }
    }

    Hold acquire(Terms terms, boolean interruptible) throws InterruptedException {
        if (interruptible && Thread.interrupted()) {
            throw new InterruptedException();
        }
        long start = System.nanoTime();
        Exception failure = null;
        waiting.incrementAndGet();
        try {
            return session().acquire(terms, interruptible);
        } catch (InterruptedException | RuntimeException e) {
            failure = e;
            throw e;
        } finally {
            waiting.decrementAndGet();
            observer.waited(Duration.ofNanos(System.nanoTime() - start), failure);
        }
    }

    private Session session() {
        Session open = session;
        if (open != null) {
            return open;
        }
        synchronized (lifecycle) {
            if (stopped) {
                throw Failures.closed();
            }
            if (session == null) {
                session = new Session(routers.get(), () -> observer);
            }
            return session;
        }
    }

    @Override
    public void close() {
        stop(Duration.ofMillis(Deadline.CALL_TIMEOUT));
    }

    /** Like {@link #close()}, but gives the holders the grace period to release. */
    public void stop(Duration grace) {
        Session open;
        synchronized (lifecycle) {
            open = session;
            session = null;
            stopped = true;
        }
        if (open != null) {
            open.close(grace);
        }
    }

    /** Lets a stopped locker be used again, as a Spring context that is restarted needs. */
    public void restart() {
        synchronized (lifecycle) {
            stopped = false;
        }
    }

    public void observe(Observer newObserver) {
        observer = newObserver;
    }

    /** Returns how many calls are acquiring a lock now. */
    public int waiting() {
        return waiting.get();
    }

    /** Returns how many holds have not ended. */
    public int held() {
        Session open = session;
        return open == null ? 0 : open.holds();
    }
}
