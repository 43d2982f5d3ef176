package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.lualock.Hold;
import io.github.lualock.LockOptions;
import io.github.lualock.Locker;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Runs on Sentinels or on a Cluster. */
@Tag("deployment")
class TopologyTest {
    @Test
    void aLockIsWhereTheApplicationsOwnKeysAre() throws Exception {
        try (ConfigurableApplicationContext app = Apps.start()) {
            Locker locker = app.getBean(Locker.class);
            StringRedisTemplate redis = app.getBean(StringRedisTemplate.class);
            // In a Cluster these are on three masters, and the last one's queue is in another slot than its name.
            for (String name : List.of("a", "b", "c", "}odd{")) {
                Hold first = locker.acquire(name);
                CompletableFuture<Hold> next = inThread(() -> locker.acquire(name));
                eventually(() -> name.equals("}odd{") || locker.inspect(name).waiters() == 1);
                assertThat(redis.opsForValue().get(name)).isEqualTo(first.token());
                first.extend();
                first.release();
                assertThat(next.get().token()).isEqualTo(redis.opsForValue().get(name));
                next.get().release();
                assertThat(redis.hasKey(name)).isFalse();
            }
            try (Hold fenced = locker.acquire("a", LockOptions.defaults().withFence())) {
                assertThat(fenced.fence()).isPositive();
            }
        }
    }
}
