package io.github.lualock;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** What Redis knew of a lock at one moment. */
public interface LockState {
    /** Returns at most 1,000 holders, or none if the lock is free. */
    List<Holder> holders();

    /** Tells whether the holders have a read lock or a semaphore. */
    boolean shared();

    /** Returns how many have a place in the queue. */
    int waiters();

    /** Someone who has a lock. */
    interface Holder {
        /** Returns the first 4,096 bytes of the holder's token, read as UTF-8. It is empty if the key is no lock. */
        String token();

        /** Returns what was left of the lease, or nothing if the key never expires. */
        Optional<Duration> remaining();
    }
}
