package io.github.lualock.spring;

import io.github.lualock.LockHeldException;
import io.github.lualock.LockUnavailableException;
import io.github.lualock.internal.Observer;
import io.github.lualock.internal.RedisLocker;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The locker's meters, with the same names as in the Go library. No tag contains a lock's name, because the number of
 * names has no limit.
 */
final class LockMetrics implements Observer {
    private final Map<String, Timer> waits;
    private final Timer holds;
    private final Counter losses;
    private final Counter failedRenewals;

    LockMetrics(RedisLocker locker, MeterRegistry registry) {
        waits = Stream.of("acquired", "held", "canceled", "unavailable", "error").collect(Collectors.toMap(outcome -> outcome,
                outcome -> Timer.builder("lualock.wait.duration").description("How long callers waited for a lock.")
                        .tag("lualock.outcome", outcome).register(registry)));
        holds = Timer.builder("lualock.hold.duration").description("How long locks were held.").register(registry);
        losses = Counter.builder("lualock.losses").description("Locks that were lost before their release.").register(registry);
        failedRenewals = Counter.builder("lualock.renewal.failures").description("Renewals that failed.").register(registry);
        Gauge.builder("lualock.held", locker, RedisLocker::held).description("Locks that are held now.").register(registry);
        Gauge.builder("lualock.waiting", locker, RedisLocker::waiting).description("Calls that are acquiring a lock.").register(registry);
    }

    @Override
    public void waited(Duration time, Exception failure) {
        waits.get(outcomeOf(failure)).record(time);
    }

    private static String outcomeOf(Exception failure) {
        if (failure == null) {
            return "acquired";
        }
        if (failure instanceof LockHeldException) {
            return "held";
        }
        if (failure instanceof InterruptedException) {
            return "canceled";
        }
        return failure instanceof LockUnavailableException ? "unavailable" : "error";
    }

    @Override
    public void held(Duration time) {
        holds.record(time);
    }

    @Override
    public void lost() {
        losses.increment();
    }

    @Override
    public void renewalFailed() {
        failedRenewals.increment();
    }
}
