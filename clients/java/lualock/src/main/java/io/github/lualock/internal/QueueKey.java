package io.github.lualock.internal;

import io.github.lualock.internal.wire.Fault;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** A script works without the key of the lock's queue, so a call that was refused for that key is not lost. */
final class QueueKey {
    private QueueKey() {
    }

    /** Returns the result of a call with the queue's key. If that key may be why it was refused, it makes the call without. */
    static <T> CompletableFuture<T> orWithout(CompletableFuture<T> withQueue, Supplier<CompletableFuture<T>> withoutQueue) {
        return withQueue.exceptionallyCompose(failure -> Fault.of(failure).mayBeAboutAKey() ? withoutQueue.get() : withQueue);
    }
}
