package io.github.lualock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.lettuce.LettuceLockers;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.NettyCustomizer;
import io.netty.channel.Channel;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The locker shares the event loops of the user's client. */
class LettuceTest extends RedisTest {
    private final List<Channel> channels = new CopyOnWriteArrayList<>();
    private final ClientResources resources = ClientResources.builder().nettyCustomizer(new NettyCustomizer() {
        @Override
        public void afterChannelInitialized(Channel channel) {
            channels.add(channel);
        }
    }).build();
    private final RedisClient client = RedisClient.create(resources);
    private final Locker onLettuce = LettuceLockers.create(client, RedisURI.create("redis://" + ADDRESS));

    @AfterEach
    void shutDown() {
        onLettuce.close();
        client.shutdown();
        resources.shutdown();
    }

    @Test
    void anAcquireThatABlockedLoopHasKeptIsNotWrittenAfterItsRelease() throws Exception {
        onLettuce.inspect("job");
        Channel first = channels.get(0);
        CompletableFuture<Void> unblock = new CompletableFuture<>();
        first.eventLoop().execute(unblock::join);
        try {
            // The second attempt goes over another loop.
            onLettuce.acquire("job", LONG.withMaxWait(PATIENCE)).release();
        } finally {
            unblock.complete(null);
        }
        first.closeFuture().await();
        eventually(() -> redis.clientList().lines().count() == 2);
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void aClosedLockerKeepsNoLoopAlive() {
        onLettuce.inspect("job");
        onLettuce.close();
        eventually(channels.get(0).eventLoop()::isShuttingDown);
        assertThatThrownBy(() -> onLettuce.inspect("job")).isInstanceOf(IllegalStateException.class);
    }
}
