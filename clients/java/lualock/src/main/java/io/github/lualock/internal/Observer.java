package io.github.lualock.internal;

import java.time.Duration;

/** Is told what a locker does, for metrics. Its methods are called on any thread, and must neither block nor throw. */
public interface Observer {
    /** An acquire has ended. The failure is null if it got the lock. */
    default void waited(Duration time, Exception failure) {
    }

    /** A hold has ended. A loss that only its release finds is told to {@link #lost} later. */
    default void held(Duration time) {
    }

    default void lost() {
    }

    default void renewalFailed() {
    }
}
