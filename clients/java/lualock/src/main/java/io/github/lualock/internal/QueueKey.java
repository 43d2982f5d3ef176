package io.github.lualock.internal;

import io.github.lualock.internal.wire.Fault;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * The scripts also work without the queue's key. So a call that may have been refused for that key is repeated without
 * it.
 */
final class QueueKey {
    private QueueKey() {
    }

    /**
     * Returns the result of the call with the queue, or else of the call without it if that key may be why it failed.
     */
    static <T> CompletableFuture<T> orWithout(CompletableFuture<T> withQueue, Supplier<CompletableFuture<T>> withoutQueue) {
        return withQueue.exceptionallyCompose(failure -> Fault.of(failure).mayBeKeyRefusal() ? withoutQueue.get() : withQueue);
    }
}
