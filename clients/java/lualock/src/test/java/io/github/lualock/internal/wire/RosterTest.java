package io.github.lualock.internal.wire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.github.lualock.internal.wire.Survey.View;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tests which Sentinels a client learns of, believes and forgets. The fault run covers replacing real ones. */
class RosterTest {
    private static final View OLD = new View(new Address("old", 1), 1);
    private static final View NEW = new View(new Address("new", 2), 2);

    private final PlayedSentinel seed = new PlayedSentinel("seed");
    private final PlayedSentinel peer = new PlayedSentinel("peer");
    private final PlayedSentinel third = new PlayedSentinel("third");
    private final Sentinels sentinels = PlayedSentinel.watch(List.of(seed), List.of(seed, peer, third));

    @BeforeEach
    void start() {
        List.of(seed, peer, third).forEach(sentinel -> sentinel.view = OLD);
        seed.lists(peer);
    }

    @AfterEach
    void close() {
        sentinels.close();
    }

    private void workUntil(BooleanSupplier condition) {
        await().atMost(Duration.ofSeconds(30)).until(() -> sentinels.master() != null && condition.getAsBoolean());
    }

    private void workForSurveys(int count) {
        int goal = seed.surveys.get() + count;
        workUntil(() -> seed.surveys.get() >= goal);
    }

    @Test
    void aClientOutlivesItsSeedAndThePeersOfThat() {
        workUntil(() -> peer.surveys.get() > 0);
        seed.view = null;
        peer.lists(seed, third);
        workUntil(() -> third.surveys.get() > 0);
        peer.view = null;
        third.view = NEW;
        workUntil(() -> sentinels.master().equals(NEW.master()));
    }

    @Test
    void aStrangerAtALearntAddressIsNotBelieved() {
        workUntil(() -> peer.surveys.get() > 0);
        peer.id = "stranger";
        peer.view = NEW;
        int asked = peer.surveys.get();
        workUntil(() -> peer.surveys.get() > asked + 3);
        assertThat(sentinels.master()).isEqualTo(OLD.master());
    }

    @Test
    void aPeerThatFailsAndIsNoLongerListedIsForgotten() {
        workUntil(() -> peer.surveys.get() > 0);
        peer.id = "stranger";
        seed.lists();
        workUntil(() -> peer.connections.get() == 0);
        int asked = peer.surveys.get();
        workForSurveys(3);
        assertThat(peer.surveys).hasValue(asked);
    }

    @Test
    void aSeedThatIsAnnouncedAtAnotherAddressIsAskedOnce() {
        peer.id = seed.id;
        seed.lists(peer, third);
        workUntil(() -> third.surveys.get() > 1);
        assertThat(peer.surveys).hasValue(0);
    }

    @Test
    void aSentinelThatDeniesItsPeersIsAskedOnce() {
        seed.deniesItsPeers = true;
        // They take longer than the time between two interviews.
        workForSurveys(15);
        assertThat(seed.interviews).hasValue(1);
    }

    @Test
    void closingEndsTheConnectionsToLearntSentinels() {
        workUntil(() -> peer.surveys.get() > 0);
        sentinels.close();
        await().atMost(Duration.ofSeconds(20)).until(() -> peer.connections.get() == 0);
    }
}
