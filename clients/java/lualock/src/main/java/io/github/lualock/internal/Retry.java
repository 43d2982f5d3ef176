package io.github.lualock.internal;

import io.github.lualock.internal.wire.Fault;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Repeats an attempt through transient faults. It needs no thread of its own, so it can outlast its caller. */
final class Retry<T> {
    private static final long FIRST_PAUSE = 50;
    private static final long LATE_PAUSE = 1000;

    private final Session session;
    private final Supplier<CompletableFuture<T>> attempt;
    private final Deadline callerLeaves = Deadline.in(Deadline.CALL_TIMEOUT);
    private final CompletableFuture<T> result = new CompletableFuture<>();
    private volatile Fault latestFault;

    Retry(Session session, Supplier<CompletableFuture<T>> attempt) {
        this.session = session;
        this.attempt = attempt;
    }

    /** Repeats the attempt for up to one command timeout. Returns the result, or throws what the user should see. */
    static <T> T call(Session session, String verb, Name name, Supplier<CompletableFuture<T>> attempt) {
        Retry<T> retry = new Retry<>(session, attempt);
        retry.start(retry.callerLeaves);
        return retry.await(verb, name);
    }

    void start(Deadline end) {
        attempt.get().whenComplete((value, failure) -> {
            if (failure == null) {
                result.complete(value);
                return;
            }
            Fault fault = Fault.of(failure);
            latestFault = fault;
            long pause = callerLeaves.hasPassed() ? LATE_PAUSE : FIRST_PAUSE;
            if (!fault.isTransient() || end.remaining() <= pause || session.background().schedule(() -> start(end), pause) == null) {
                result.completeExceptionally(fault);
            }
        });
    }

    void skip(T value) {
        result.complete(value);
    }

    CompletableFuture<T> result() {
        return result;
    }

    /** Waits for the result until one command timeout after this object was made. */
    T await(String verb, Name name) {
        if (callerLeaves.awaitUninterruptibly(result) && !result.isCompletedExceptionally()) {
            return result.join();
        }
        throw Failures.of(verb, name, latestFault);
    }
}
