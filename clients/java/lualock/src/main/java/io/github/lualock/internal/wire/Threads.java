package io.github.lualock.internal.wire;

import java.util.concurrent.ThreadFactory;

/** Makes every thread of the library. */
public final class Threads {
    private Threads() {
    }

    /** Returns a factory of daemon threads that are called "lualock-" and the name. */
    public static ThreadFactory named(String name) {
        return task -> {
            // The new thread must not inherit thread-local values or a priority from whichever caller happens to start
            // it.
            Thread thread = new Thread(null, task, "lualock-" + name, 0, false);
            thread.setDaemon(true);
            thread.setPriority(Thread.NORM_PRIORITY);
            return thread;
        };
    }
}
