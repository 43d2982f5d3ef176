package io.github.lualock.internal.wire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.github.lualock.internal.wire.Survey.View;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The scenarios run failovers on real Sentinels. These tests need lasting disagreements, so they use mocks. */
class SentinelsTest {
    private static final Address OLD = new Address("old", 1);
    private static final Address NEW = new Address("new", 2);

    private final List<PlayedSentinel> played = List.of(new PlayedSentinel("a"), new PlayedSentinel("b"), new PlayedSentinel("c"));
    private final Sentinels sentinels = PlayedSentinel.watch(played, played);

    @AfterEach
    void close() {
        sentinels.close();
    }

    private void play(View... views) {
        for (int i = 0; i < views.length; i++) {
            played.get(i).view = views[i];
        }
    }

    private void assertFollows(Address master) {
        // It stays there through several surveys.
        await().atMost(Duration.ofSeconds(30)).during(Duration.ofSeconds(1)).until(() -> sentinels.master().equals(master));
    }

    @Test
    void theHighestEpochWinsAndStaleSentinelsDoNotUndoIt() {
        play(new View(OLD, 1), new View(OLD, 1), new View(NEW, 2));
        assertFollows(NEW);
        play(new View(OLD, 1), new View(OLD, 1), null);
        assertFollows(NEW);
    }

    @Test
    void withoutEpochsTheMajorityWins() {
        play(new View(OLD, 0), new View(OLD, 0), new View(NEW, 0));
        assertFollows(OLD);
        play(new View(OLD, 0), new View(NEW, 0), new View(NEW, 0));
        assertFollows(NEW);
    }

    @Test
    void sentinelsThatWereAllSetUpAnewAreFollowed() {
        play(new View(OLD, 7), new View(OLD, 7), new View(OLD, 7));
        assertFollows(OLD);
        play(new View(NEW, 0), new View(NEW, 0), new View(NEW, 0));
        assertFollows(NEW);
    }

    @Test
    void connectionsThatWereClosedWhileIdleHideNoFailover() throws InterruptedException {
        play(new View(OLD, 1), new View(OLD, 1), new View(OLD, 1));
        assertThat(sentinels.master()).isEqualTo(OLD);
        // This is the time that a client has to hear of a failover.
        Thread.sleep(1000);
        play(new View(NEW, 2), new View(NEW, 2), new View(NEW, 2));
        played.forEach(sentinel -> sentinel.closedWhileIdle.set(true));
        assertThat(sentinels.master()).isEqualTo(NEW);
    }

    @Test
    void aSlowFirstDialIsWaitedFor() {
        play(new View(OLD, 1), new View(OLD, 1), new View(OLD, 1));
        played.forEach(sentinel -> sentinel.dialing = new CompletableFuture<Void>().completeOnTimeout(null, 2, TimeUnit.SECONDS));
        assertThat(sentinels.master()).isEqualTo(OLD);
    }

    @Test
    void withNoSentinelItKeepsTheMasterThatItKnows() {
        assertThatThrownBy(sentinels::master).isInstanceOfSatisfying(Fault.class, fault -> assertThat(fault.isTransient()).isTrue());
        play(new View(OLD, 1), null, null);
        assertFollows(OLD);
        play(null, null, null);
        assertFollows(OLD);
    }
}
