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
 * <p>The executors need no monitor, but virtual threads do. Before Java 24, one that waits inside a monitor keeps its carrier
 * thread, and some of our callers are inside one. Suppose that another virtual thread had queued for an executor's lock ahead
 * of them, and had given up its carrier. It would need a carrier again to take its turn, while those behind it had them all,
 * and no virtual thread of the application would ever run again. So every caller waits inside this object's monitor.
 */
final class Background {
    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, Threads.named("timer"));
    // The user's code and the user's logger may block, so they get a thread that renews nothing. It ends when it is idle.
    private final ThreadPoolExecutor callbacks =
            new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Threads.named("callbacks"));

    Background() {
        timer.setRemoveOnCancelPolicy(true);
    }

    /** Runs a task that does not block after so many milliseconds. Returns null if the timer has stopped. */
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
