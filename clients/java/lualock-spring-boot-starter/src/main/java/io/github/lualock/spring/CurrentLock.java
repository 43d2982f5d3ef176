package io.github.lualock.spring;

import io.github.lualock.Hold;

/** Gives a {@link Locked} method its hold. */
public final class CurrentLock {
    private CurrentLock() {
    }

    /**
     * Returns the hold of the innermost {@link Locked} method that this thread is in. Use it for the fence and to learn of a
     * loss, and leave its release to the annotation.
     *
     * @throws IllegalStateException if there is none, as after a call from inside the same object
     */
    public static Hold hold() {
        LockedCall call = LockedCall.current();
        if (call == null) {
            throw new IllegalStateException("this thread is in no @Locked method. A call from inside the same object takes no lock.");
        }
        return call.hold();
    }
}
