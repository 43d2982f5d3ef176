package io.github.lualock.internal;

import java.time.Duration;

/** Receives a locker's events, for metrics. Its methods are called on any thread, and must neither block nor throw. */
public interface Observer {
    /** An acquire has ended. The failure is null if it got the lock. */
    default void waited(Duration time, Exception failure) {
    }

    /** A hold has ended. If its release then finds that it was lost, {@link #lost} is called afterwards. */
    default void held(Duration time) {
    }

    default void lost() {
    }

    default void renewalFailed() {
    }
}
