package io.github.lualock.spring;

import io.github.lualock.Hold;
import io.github.lualock.LockException;
import io.github.lualock.LockLostException;
import io.github.lualock.ThreadLock;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.aopalliance.intercept.MethodInvocation;

/** One call of an annotated method, from the lock to the unlock. Its thread owns it. */
final class LockedCall {
    private static final ThreadLocal<LockedCall> CURRENT = new ThreadLocal<>();

    private final ThreadLock lock;
    private final Hold hold;
    private final LockedCall outer = CURRENT.get();
    // Whether a transaction that began inside this call has committed.
    private boolean committed;

    private LockedCall(ThreadLock lock) {
        this.lock = lock;
        hold = lock.hold();
    }

    /** Returns the thread's innermost call, or null. */
    static LockedCall current() {
        return CURRENT.get();
    }

    static Object run(ThreadLock lock, boolean transactional, MethodInvocation invocation) throws Throwable {
        CommitGuard.catchUp(lock);
        try {
            lock.lockInterruptibly();
        } catch (InterruptedException e) {
            // The annotated method may not declare InterruptedException, so we set the thread's flag again.
            Thread.currentThread().interrupt();
            throw new LockException("cannot acquire " + lock + ": the thread was interrupted", e);
        }
        return new LockedCall(lock).proceed(transactional, invocation);
    }

    private Object proceed(boolean transactional, MethodInvocation invocation) throws Throwable {
        Object result;
        CURRENT.set(this);
        try {
            CommitGuard.keepIfInTransaction(lock);
            result = invocation.proceed();
            awaitIfFuture(result);
        } catch (Throwable thrown) {
            try {
                leave();
            } catch (LockLostException loss) {
                thrown.addSuppressed(loss);
            }
            throw thrown;
        }
        try {
            leave();
        } catch (LockLostException loss) {
            // If the work was committed, Redis confirmed the hold just before the commit. We do not throw then, because
            // a caller that saw a failure would do the work twice. The locker has logged the loss.
            if (!transactional || !committed) {
                throw loss;
            }
        }
        return result;
    }

    /**
     * Keeps the lock until a returned future is done. The future comes from an {@code @Async} method, whose thread
     * would wait for it anyway, or from a method whose declared return type hid it from the check at start-up.
     */
    private static void awaitIfFuture(Object result) {
        try {
            if (result instanceof Future<?> future) {
                future.get();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } catch (ExecutionException | CancellationException ignored) {
            // The caller finds it in the future.
        }
    }

    private void leave() {
        if (outer == null) {
            CURRENT.remove();
        } else {
            CURRENT.set(outer);
        }
        boolean isLast = lock.getHoldCount() == 1;
        lock.unlock();
        // Only the last unlock throws for a loss. The caller of an inner call must hear of it too, so we check.
        if (!isLast) {
            hold.check();
        }
    }

    Hold hold() {
        return hold;
    }

    LockedCall outer() {
        return outer;
    }

    void noteCommit() {
        committed = true;
    }
}
