package io.github.lualock.internal.wire;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * The requests that wait for a link's threads. It starts a thread when there is work, and tells it to end when there
 * has been none for a while. Its monitor guards all of it.
 */
final class Backlog {
    private static final Duration IDLE_TIMEOUT = Duration.ofSeconds(30);

    private final int maxThreads;
    private final Runnable startThread;
    private final Deque<Request> urgent = new ArrayDeque<>();
    private final Deque<Request> others = new ArrayDeque<>();
    private int threads;
    private int idleThreads;
    private boolean closed;

    Backlog(int maxThreads, Runnable startThread) {
        this.maxThreads = maxThreads;
        this.startThread = startThread;
    }

    /** Returns false if the backlog is closed. {@code inFront} is for a request that is being sent again. */
    synchronized boolean add(Request request, boolean inFront) {
        if (closed) {
            return false;
        }
        if (size() >= idleThreads && threads < maxThreads) {
            startThread.run();
            threads++;
        }
        Deque<Request> queue = request.isUrgent() ? urgent : others;
        if (inFront) {
            queue.addFirst(request);
        } else {
            queue.addLast(request);
        }
        notify();
        return true;
    }

    /** Waits until there is a request. If it returns false, the calling thread is no longer counted and must end. */
    synchronized boolean awaitWork() {
        long end = System.nanoTime() + IDLE_TIMEOUT.toNanos();
        idleThreads++;
        while (size() == 0 && !closed && end - System.nanoTime() > 0) {
            try {
                TimeUnit.NANOSECONDS.timedWait(this, end - System.nanoTime());
            } catch (InterruptedException e) {
                // Nothing in the library interrupts this thread. It ends if it is idle, and another starts when needed.
                break;
            }
        }
        idleThreads--;
        if (size() == 0) {
            threads--;
        }
        return size() > 0;
    }

    /** Notes that a thread has died of an error, so that the next request starts another. */
    synchronized void threadDied() {
        threads--;
    }

    synchronized boolean hasThreads() {
        return threads > 0;
    }

    synchronized Request poll() {
        return urgent.isEmpty() ? others.poll() : urgent.poll();
    }

    synchronized List<Request> drain() {
        List<Request> all = new ArrayList<>(urgent);
        all.addAll(others);
        urgent.clear();
        others.clear();
        return all;
    }

    /** Ends the threads, and returns the requests that they will not take. */
    synchronized List<Request> close() {
        closed = true;
        notifyAll();
        return drain();
    }

    private int size() {
        return urgent.size() + others.size();
    }
}
