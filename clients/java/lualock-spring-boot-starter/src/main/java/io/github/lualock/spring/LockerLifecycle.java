package io.github.lualock.spring;

import io.github.lualock.internal.RedisLocker;
import java.time.Duration;
import org.springframework.context.Phased;
import org.springframework.context.SmartLifecycle;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/**
 * Stops the locker just before the connection factory, while a release can still be sent. The web server and the message
 * listeners have higher phases, so they have stopped by then.
 */
final class LockerLifecycle implements SmartLifecycle {
    private final RedisLocker locker;
    private final int phase;
    private final Duration timeout;
    private volatile boolean running;

    LockerLifecycle(RedisLocker locker, RedisConnectionFactory factory, Duration timeout) {
        this.locker = locker;
        this.timeout = timeout;
        // A bean stops before those that it depends on, so the factory's own phase is early enough.
        phase = factory instanceof Phased phased ? phased.getPhase() : 0;
    }

    @Override
    public void start() {
        locker.restart();
        running = true;
    }

    @Override
    public void stop() {
        running = false;
        locker.stop(timeout);
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int getPhase() {
        return phase;
    }
}
