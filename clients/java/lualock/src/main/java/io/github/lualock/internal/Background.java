package io.github.lualock.internal;

import io.github.lualock.internal.wire.Threads;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * A session's timer, and its thread for callbacks.
 *
 * <p>The executors are thread-safe, but the methods are synchronized to prevent a deadlock of virtual threads. Before
 * Java 24, a virtual thread that waits inside a monitor keeps its carrier thread, and some of our callers are inside a
 * monitor. Suppose that another virtual thread had queued for an executor's lock ahead of them, and had given up its
 * carrier. It needs a carrier to take its turn, but the threads behind it may have them all. Then no virtual thread of
 * the application would ever run again. So we make every caller wait inside this object's monitor, where it keeps its
 * carrier.
 */
final class Background {
    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, Threads.named("timer"));
    // The user's callbacks and logger may block, so they run on a thread that has no part in renewals. That thread ends
    // when it is idle.
    private final ThreadPoolExecutor callbacks =
            new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Threads.named("callbacks"));

    Background() {
        timer.setRemoveOnCancelPolicy(true);
    }

    /**
     * Runs the task after the delay, in milliseconds. The task must not block. Returns null if the timer has stopped.
     */
    synchronized Future<?> schedule(Runnable task, long delay) {
        try {
            return timer.schedule(task, delay, TimeUnit.MILLISECONDS);
        } catch (RejectedExecutionException e) {
            return null;
        }
    }

    synchronized void cancel(Future<?> scheduled) {
        scheduled.cancel(false);
    }

    /** Runs a task that may block, after those that came before it. */
    synchronized void callBack(Runnable task) {
        callbacks.execute(task);
    }

    /** Takes no more tasks for the timer. Those that it has still run when they are due. */
    synchronized void stopTimer() {
        timer.shutdown();
    }
}
