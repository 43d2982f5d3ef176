package io.github.lualock;

import static io.github.lualock.internal.Limits.checkLabel;
import static io.github.lualock.internal.Limits.checkLease;
import static io.github.lualock.internal.Limits.checkMinHold;
import static io.github.lualock.internal.Limits.demand;

import io.github.lualock.internal.Limits;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Consumer;

/**
 * How a lock is taken. Options are immutable: each {@code with} method returns new ones. It throws an
 * {@link IllegalArgumentException} if its value is out of range, or does not go with the others.
 */
public final class LockOptions {
    private static final LockOptions DEFAULTS = new LockOptions(new Values());

    // The values never change after the constructor, and the field is final, so every thread sees them complete.
    private final Values values;

    private static final class Values {
        private Duration ttl = Duration.ofSeconds(30);
        private Optional<Duration> maxWait = Optional.empty();
        private String label = "";
        private boolean fence;
        private boolean shared;
        private OptionalInt semaphore = OptionalInt.empty();
        private Duration minHold = Duration.ZERO;
        private Optional<Duration> maxHold = Optional.empty();
        private boolean fixedLease;

        private Values copy() {
            Values copy = new Values();
            copy.ttl = ttl;
            copy.maxWait = maxWait;
            copy.label = label;
            copy.fence = fence;
            copy.shared = shared;
            copy.semaphore = semaphore;
            copy.minHold = minHold;
            copy.maxHold = maxHold;
            copy.fixedLease = fixedLease;
            return copy;
        }
    }

    private LockOptions(Values values) {
        this.values = values;
    }

    /** Returns the options of an exclusive hold with a lease of 30 s that is renewed, and no limit to the wait. */
    public static LockOptions defaults() {
        return DEFAULTS;
    }

    /** Sets the lease, from 10 ms to 30 days. It is how long the lock stays taken if its holder dies. */
    public LockOptions withTtl(Duration ttl) {
        return with(next -> next.ttl = checkLease("ttl", ttl));
    }

    /**
     * Sets the longest wait. Zero tries once. Until a wait has met a holder it has at least 3 s, as a try has, so that a
     * short one does not fail on a free lock. Leaving the queue can add 500 ms.
     */
    public LockOptions withMaxWait(Duration maxWait) {
        demand(!maxWait.isNegative(), "maxWait must not be negative", maxWait);
        return with(next -> next.maxWait = Optional.of(maxWait));
    }

    /** Sets what operators see beside the token: printable text of at most 256 bytes in UTF-8. */
    public LockOptions withLabel(String label) {
        return with(next -> next.label = checkLabel(label));
    }

    /** Asks for a {@linkplain Hold#fence() fence}. A shared hold has none. */
    public LockOptions withFence() {
        return with(next -> next.fence = true);
    }

    /** Takes a read lock. Any number may hold it together, and none beside an exclusive holder. */
    public LockOptions withShared() {
        return with(next -> next.shared = true);
    }

    /** Takes a hold that at most so many share. A request with another limit waits until they have all gone. */
    public LockOptions withSemaphore(int limit) {
        demand(limit >= 1, "a semaphore's limit must be at least 1", limit);
        return withShared().with(next -> next.semaphore = OptionalInt.of(limit));
    }

    /**
     * Keeps the lock taken for so long from the grant, up to 30 days, even if its holder releases or dies. A shared
     * hold has no minimum.
     */
    public LockOptions withMinHold(Duration minHold) {
        return with(next -> next.minHold = checkMinHold("minHold", minHold));
    }

    /**
     * Lets no lease reach past this time from the grant, which is at least 10 ms. The hold is lost a tenth of its TTL
     * before that.
     */
    public LockOptions withMaxHold(Duration maxHold) {
        demand(maxHold.compareTo(Limits.MIN_LEASE) >= 0, "maxHold must be at least 10 ms", maxHold);
        return with(next -> next.maxHold = Optional.of(maxHold));
    }

    /** Turns renewal off. The hold then lasts for its TTL, unless it is {@linkplain Hold#extend() extended}. */
    public LockOptions withFixedLease() {
        return with(next -> next.fixedLease = true);
    }

    public Duration ttl() {
        return values.ttl;
    }

    public Optional<Duration> maxWait() {
        return values.maxWait;
    }

    public String label() {
        return values.label;
    }

    public boolean hasFence() {
        return values.fence;
    }

    /** Tells whether the hold is a read lock or a semaphore. */
    public boolean isShared() {
        return values.shared;
    }

    public OptionalInt semaphore() {
        return values.semaphore;
    }

    public Duration minHold() {
        return values.minHold;
    }

    public Optional<Duration> maxHold() {
        return values.maxHold;
    }

    public boolean hasFixedLease() {
        return values.fixedLease;
    }

    private LockOptions with(Consumer<Values> change) {
        Values next = values.copy();
        change.accept(next);
        if (next.shared && (next.fence || !next.minHold.isZero())) {
            throw new IllegalArgumentException("a shared hold has no " + (next.fence ? "fence" : "minHold"));
        }
        demand(next.minHold.compareTo(next.maxHold.orElse(next.minHold)) <= 0, "minHold must be at most maxHold", next.minHold);
        return new LockOptions(next);
    }
}
