package io.github.lualock.internal;

import io.github.lualock.LockOptions;
import java.time.Duration;

/**
 * What one acquire asks for. Times are in whole milliseconds.
 *
 * @param limit is empty for an exclusive hold, and otherwise the most holders, or 0 for any number
 */
record Terms(Name name, long ttl, long maxWait, long minHold, long maxHold, String label, String limit, boolean fence, boolean renews) {
    /** Stands for no limit. It is a hundred years, so that it can be added to a clock in nanoseconds. */
    static final long FOREVER = Duration.ofDays(36_500).toMillis();

    static Terms of(Name name, LockOptions options) {
        long maxHold = options.maxHold().map(Terms::millis).orElse(FOREVER);
        return new Terms(name, Math.min(millis(options.ttl()), maxHold), options.maxWait().map(Terms::millis).orElse(FOREVER),
                millis(options.minHold()), maxHold, options.label(),
                options.isShared() ? Integer.toString(options.semaphore().orElse(0)) : "", options.hasFence(), !options.hasFixedLease());
    }

    /** Rounds up, so that a short time does not become none. */
    static long millis(Duration time) {
        return time.compareTo(Duration.ofMillis(FOREVER)) >= 0 ? FOREVER : time.plusNanos(999_999).toMillis();
    }

    Terms withMaxWait(long millis) {
        return new Terms(name, ttl, millis, minHold, maxHold, label, limit, fence, renews);
    }

    /** The first lease covers the minimum hold, so that the lock stays taken even if its holder dies. */
    long firstLease() {
        return Math.max(ttl, minHold);
    }

    boolean isShared() {
        return !limit.isEmpty();
    }

    boolean isTry() {
        return maxWait == 0;
    }
}
