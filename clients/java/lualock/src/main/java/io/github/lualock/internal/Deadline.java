package io.github.lualock.internal;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** When a caller stops waiting, on the monotonic clock. */
record Deadline(long nanos) {
    /** How long a call may take if it does not wait for a holder, in milliseconds. This is the command timeout. */
    static final long CALL_TIMEOUT = 3000;

    static Deadline in(long millis) {
        return new Deadline(System.nanoTime() + millis * Moment.NANOS_PER_MILLI);
    }

    boolean hasPassed() {
        return remainingNanos() <= 0;
    }

    long remainingNanos() {
        return nanos - System.nanoTime();
    }

    /** Returns the milliseconds that are left, rounded up, or 0. */
    long remaining() {
        return Math.max(0, Math.floorDiv(remainingNanos() - 1, Moment.NANOS_PER_MILLI) + 1);
    }

    Deadline orSooner(Deadline other) {
        return other.nanos - nanos < 0 ? other : this;
    }

    Deadline orLater(Deadline other) {
        return other.nanos - nanos > 0 ? other : this;
    }

    /** Waits for the future, and tells whether it is done. */
    boolean await(CompletableFuture<?> future, boolean interruptible) throws InterruptedException {
        return interruptible ? await(future) : awaitUninterruptibly(future);
    }

    private boolean await(CompletableFuture<?> future) throws InterruptedException {
        // A future that is done already would hide an interrupt.
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        try {
            future.get(remainingNanos(), TimeUnit.NANOSECONDS);
        } catch (ExecutionException | TimeoutException ignored) {
            // The caller looks at the future.
        }
        return future.isDone();
    }

    /** Waits for the future, and leaves an interrupt in the thread's flag for later. */
    boolean awaitUninterruptibly(CompletableFuture<?> future) {
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return await(future);
                } catch (InterruptedException e) {
                    interrupted = true;
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
