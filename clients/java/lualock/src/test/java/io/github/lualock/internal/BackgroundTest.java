package io.github.lualock.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadPoolExecutor;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The tests run on Java 17, which has no virtual threads. So they check the rule in Background that prevents their deadlock. */
class BackgroundTest {
    private static final Runnable NOTHING = () -> { };

    private final Background background = new Background();
    private final Future<?> later = background.schedule(NOTHING, 3_600_000);
    private final CompletableFuture<Void> testEnded = new CompletableFuture<>();

    @AfterEach
    void stop() {
        testEnded.complete(null);
        background.cancel(later);
        background.stopTimer();
    }

    @Test
    void whoeverWaitsForTheTimerIsInsideAMonitor() throws Exception {
        assertWaitsInsideAMonitor("timer", () -> background.schedule(NOTHING, 0));
        Future<?> another = background.schedule(NOTHING, 3_600_000);
        assertWaitsInsideAMonitor("timer", () -> background.cancel(another));
        assertWaitsInsideAMonitor("timer", background::stopTimer);
    }

    @Test
    void soIsWhoeverWaitsToAddACallback() throws Exception {
        // The first keeps the thread busy, so the second stays in the queue.
        background.callBack(testEnded::join);
        background.callBack(NOTHING);
        assertWaitsInsideAMonitor("callbacks", () -> background.callBack(NOTHING));
    }

    private void assertWaitsInsideAMonitor(String executor, Runnable call) throws Exception {
        Field field = Background.class.getDeclaredField(executor);
        field.setAccessible(true);
        Thread caller = new Thread(call);
        CompletableFuture<ThreadInfo> waiting = new CompletableFuture<>();

        // A queue keeps its lock while it compares this object with its tasks.
        ((ThreadPoolExecutor) field.get(background)).getQueue().contains(new Object() {
            @Override
            public boolean equals(Object task) {
                caller.start();
                await().until(() -> caller.getState() == Thread.State.WAITING);
                return waiting.complete(stateOf(caller));
            }

            @Override
            public int hashCode() {
                return 0;
            }
        });
        caller.join();
        assertThat(waiting).isCompletedWithValueMatching(state -> state.getLockedMonitors().length > 0, "inside a monitor");
    }

    private static ThreadInfo stateOf(Thread thread) {
        ThreadInfo[] all = ManagementFactory.getThreadMXBean().dumpAllThreads(true, false);
        return Arrays.stream(all).filter(info -> info.getThreadName().equals(thread.getName())).findAny().orElseThrow();
    }
}
