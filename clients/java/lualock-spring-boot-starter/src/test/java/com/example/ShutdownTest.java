package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.Hold;
import io.github.lualock.Locker;
import io.github.lualock.spring.Locked;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;

class ShutdownTest {
    static class Work {
        @Locked("'job'")
        String run(CompletableFuture<String> finish) {
            return finish.join();
        }
    }

    @BeforeEach
    void emptyRedis() {
        Admin.run("FLUSHALL");
    }

    @Test
    void aMethodThatIsRunningFinishesAndReleasesBeforeTheFactoryStops() {
        ConfigurableApplicationContext app = Apps.start(List.of("lualock.shutdown-timeout=1m"), Work.class);
        Work work = app.getBean(Work.class);
        Locker locker = app.getBean(Locker.class);
        CompletableFuture<String> finish = new CompletableFuture<>();
        CompletableFuture<String> running = inThread(() -> work.run(finish));
        eventually(() -> !locker.inspect("job").holders().isEmpty());
        CompletableFuture<String> waiting = inThread(() -> work.run(finish));
        eventually(() -> locker.inspect("job").waiters() == 1);

        CompletableFuture<Object> closing = inThread(() -> {
            app.close();
            return null;
        });
        assertThatThrownBy(waiting::join).hasRootCauseMessage("the locker is closed");
        assertThat(closing).isNotDone();
        finish.complete("done");
        assertThat(running.join()).isEqualTo("done");
        closing.join();
        assertThat(Admin.run("DBSIZE")).startsWith(":0");
    }

    @Test
    void aHoldThatNobodyReleasesIsReleasedAndTheContextCanStartAgain() throws Exception {
        try (ConfigurableApplicationContext app = Apps.start(List.of("lualock.shutdown-timeout=0"), Work.class)) {
            Hold leader = app.getBean(Locker.class).acquire("leader");
            app.stop();
            assertThat(leader.isHeld()).isFalse();
            assertThat(Admin.run("DBSIZE")).startsWith(":0");

            app.start();
            assertThat(app.getBean(Work.class).run(CompletableFuture.completedFuture("again"))).isEqualTo("again");
            app.getBean(Locker.class).acquire("leader");
        }
        assertThat(Admin.run("DBSIZE")).startsWith(":0");
    }
}
