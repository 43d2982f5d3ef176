package io.github.lualock.internal;

import io.github.lualock.Hold;
import io.github.lualock.LockHeldException;
import io.github.lualock.ThreadLock;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;

/** A lock that a thread owns. The view has no state: the counts are in its locker's table. */
final class LockView implements ThreadLock {
    private final RedisLocker locker;
    private final Map<Owner, Entry> entries;
    private final Terms terms;

    record Owner(Thread thread, Name name) {
    }

    /** Only the owner's thread reads or changes its entry. */
    static final class Entry {
        private final Hold hold;
        private final Terms terms;
        private int count = 1;

        private Entry(Hold hold, Terms terms) {
            this.hold = hold;
            this.terms = terms;
        }
    }

    LockView(RedisLocker locker, Map<Owner, Entry> entries, Terms terms) {
        this.locker = locker;
        this.entries = entries;
        this.terms = terms;
    }

    @Override
    public void lock() {
        if (!reenter()) {
            enter(locker.acquireUninterruptibly(terms));
        }
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        lockWith(terms);
    }

    @Override
    public boolean tryLock() {
        if (reenter()) {
            return true;
        }
        Optional<Hold> hold = locker.tryAcquire(terms);
        hold.ifPresent(this::enter);
        return hold.isPresent();
    }

    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        try {
            lockWith(terms.withMaxWait(Terms.millis(Duration.ofNanos(Math.max(0, unit.toNanos(time))))));
            return true;
        } catch (LockHeldException e) {
            return false;
        }
    }

    private void lockWith(Terms asked) throws InterruptedException {
        // The Lock interface requires this check even if the thread already has the lock.
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        if (!reenter()) {
            enter(locker.acquire(asked, true));
        }
    }

    @Override
    public void unlock() {
        Entry entry = ownEntry();
        if (--entry.count == 0) {
            entries.remove(owner());
            entry.hold.close();
        }
    }

    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("a Redis lock has no conditions");
    }

    @Override
    public int getHoldCount() {
        Entry entry = entries.get(owner());
        return entry == null ? 0 : entry.count;
    }

    @Override
    public Hold hold() {
        return ownEntry().hold;
    }

    private void enter(Hold hold) {
        entries.put(owner(), new Entry(hold, terms));
    }

    private boolean reenter() {
        Entry entry = entries.get(owner());
        if (entry == null) {
            return false;
        }
        // If this thread asked Redis for a hold on other terms, it would wait for its own shared hold to end.
        if (entry.terms.isShared() && !entry.terms.limit().equals(terms.limit())) {
            throw new IllegalStateException("this thread shares " + terms.name() + ", and cannot enter it on other terms");
        }
        if (terms.fence() && !entry.terms.fence()) {
            throw new IllegalStateException("this thread holds " + terms.name() + " without a fence: ask for one where it is first taken");
        }
        entry.hold.check();
        entry.count = Math.incrementExact(entry.count);
        return true;
    }

    private Entry ownEntry() {
        Entry entry = entries.get(owner());
        if (entry == null) {
            throw new IllegalMonitorStateException("this thread does not hold " + terms.name());
        }
        return entry;
    }

    private Owner owner() {
        return new Owner(Thread.currentThread(), terms.name());
    }

    @Override
    public String toString() {
        return terms.name().toString();
    }
}
