package io.github.lualock.internal;

import java.util.concurrent.CompletableFuture;

/** Counts the waits, holds, releases and callbacks that a closing locker waits for. */
final class Activity {
    private int count;
    private CompletableFuture<Void> idle;

    synchronized void begin() {
        count++;
    }

    synchronized void end() {
        if (--count == 0 && idle != null) {
            idle.complete(null);
            idle = null;
        }
    }

    void awaitIdle(Deadline deadline) {
        CompletableFuture<Void> future = new CompletableFuture<>();
        synchronized (this) {
            if (count == 0) {
                return;
            }
            idle = future;
        }
        deadline.awaitUninterruptibly(future);
    }
}
