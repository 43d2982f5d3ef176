package io.github.lualock.internal;

import io.github.lualock.internal.Answer.Refusal;
import io.github.lualock.internal.wire.Resp;
import java.util.concurrent.ThreadLocalRandom;

/** How many milliseconds a waiter pauses before it asks again, unless a message comes first. */
final class Pauses {
    private static final long REFRESH = 1000;
    private static final long FOREIGN_HOLDER = 250;
    private static final long MIN_POLL = 50;
    private static final long MIN_WITH_PLACE = 20;

    // The server may have to copy a large value for each request. The pause grows with the value and with the number of
    // waiters, so that the load on the server does not.
    private static final long LARGE_VALUE = 64 * 1024;
    private static final long BYTES_PER_MILLI = 10_000;
    private static final long MAX_FOR_LARGE_VALUE = 30_000;

    private Pauses() {
    }

    /** The pause grows with the locker's waiters, so that up to a thousand of them send about a thousand commands a second. */
    static long poll(int waiters) {
        long pause = Math.min(Math.max(MIN_POLL, waiters), REFRESH);
        return pause + ThreadLocalRandom.current().nextLong(pause / 2);
    }

    /**
     * A hand-off lasts at most the waiter's lease, and its message may be lost. So a waiter with a place must ask
     * before the hand-off expires, or the next waiter gets its turn.
     */
    static long longestWithPlace(long lease) {
        return Math.max(lease / 3, MIN_WITH_PLACE);
    }

    /** Returns the pause after a refusal. {@code askers} is how many of the locker's waiters ask for the same name. */
    static long after(Refusal refusal, long lease, boolean expectsMessage, int waiters, int askers) {
        // Another library's release sends no message.
        long pause = !expectsMessage ? poll(waiters) : Tokens.isOurs(Resp.text(refusal.holder())) ? REFRESH : FOREIGN_HOLDER;
        if (refusal.queued()) {
            pause = Math.min(pause, longestWithPlace(lease));
        }
        if (refusal.bytesRead() > LARGE_VALUE) {
            pause = Math.max(pause, Math.min(refusal.bytesRead() * askers / BYTES_PER_MILLI, MAX_FOR_LARGE_VALUE));
        }
        return refusal.watch() ? Math.min(pause, refusal.remaining() + 1) : pause;
    }
}
