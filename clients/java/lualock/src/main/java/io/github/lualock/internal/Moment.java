package io.github.lualock.internal;

import java.util.function.LongSupplier;

/**
 * A point in time on both clocks. It has passed as soon as either says so: the monotonic clock may stand still while
 * the host is suspended, and the wall clock may be set back.
 */
record Moment(long nanos, long wallMillis) {
    static final long NANOS_PER_MILLI = 1_000_000;

    private static volatile LongSupplier wallClock = System::currentTimeMillis;

    static Moment now() {
        return new Moment(System.nanoTime(), wallClock.getAsLong());
    }

    /** Lets a test simulate a suspended host. */
    static void setWallClock(LongSupplier clock) {
        wallClock = clock;
    }

    Moment plus(long millis) {
        return new Moment(nanos + millis * NANOS_PER_MILLI, wallMillis + millis);
    }

    /** Returns the whole milliseconds until this moment. */
    long remaining() {
        Moment now = now();
        return Math.min(Math.floorDiv(nanos - now.nanos, NANOS_PER_MILLI), wallMillis - now.wallMillis);
    }

    boolean hasPassed() {
        return remaining() <= 0;
    }

    /**
     * Returns one of the two moments, with both of its readings. To take the later reading of each clock would hide a
     * suspension after the wall clock was set back.
     */
    Moment orLater(Moment other) {
        return other.nanos - nanos > 0 || other.remaining() > remaining() ? other : this;
    }
}
