package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.Hold;
import io.github.lualock.LockException;
import io.github.lualock.Locker;
import io.github.lualock.spring.CurrentLock;
import io.github.lualock.spring.Locked;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.serializer.StringRedisSerializer;
import org.springframework.transaction.support.TransactionTemplate;

/** The locker shares the application's connection factory, and none of its ways. */
class ConnectionTest {
    private final ConfigurableApplicationContext app =
            Apps.start(List.of("spring.data.redis.database=3", "spring.aop.auto=false"), Work.class);
    private final Work work = app.getBean(Work.class);
    private final Locker locker = app.getBean(Locker.class);
    private StringRedisTemplate redis;

    static class Work {
        @Bean
        static RedisTemplate<Object, Object> redisTemplate(RedisConnectionFactory factory) {
            RedisTemplate<Object, Object> template = new RedisTemplate<>();
            template.setConnectionFactory(factory);
            template.setKeySerializer(new StringRedisSerializer(StandardCharsets.UTF_16));
            template.setEnableTransactionSupport(true);
            return template;
        }

        @Locked("'job'")
        <T> T run(Supplier<T> body) {
            return body.get();
        }
    }

    @BeforeEach
    void emptyRedis() {
        redis = Apps.emptyRedis(app);
    }

    @AfterAll
    void stop() {
        app.close();
    }

    private long subscriptions() {
        return redis.execute(RedisScript.of("return #redis.call('pubsub', 'channels', 'lualock:*')", Long.class), List.of());
    }

    @Test
    void theFactoryIsThatOfTheLibraryUnderTest() {
        assertThat(app.getBean(RedisConnectionFactory.class).getClass().getSimpleName())
                .isEqualToIgnoringCase(System.getenv("LUALOCK_TEST_LIBRARY") + "ConnectionFactory");
    }

    @Test
    void neitherASerializerNorAnOpenMultiReachesTheLock() {
        RedisTemplate<?, ?> template = app.getBean("redisTemplate", RedisTemplate.class);
        app.getBean(TransactionTemplate.class).executeWithoutResult(open -> {
            // This starts a MULTI on the thread's connection, so its answer does not come until the commit.
            assertThat(template.randomKey()).isNull();
            assertThat(template.<Boolean>execute(RedisConnection::isQueueing, true)).isTrue();
            work.run(() -> assertThat(inThread(() -> redis.opsForValue().get("job")).join()).isEqualTo(CurrentLock.hold().token()));
        });
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void aScriptThatTheServerForgotIsSentAgain() throws Exception {
        Runnable forget = () -> redis.execute(connection -> {
            connection.scriptingCommands().scriptFlush();
            return null;
        }, true);
        forget.run();
        try (Hold hold = locker.acquire("job")) {
            forget.run();
            hold.extend();
            assertThat(locker.inspect("job").holders()).singleElement().matches(holder -> holder.token().equals(hold.token()));
        }
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void aWaiterListensForItsHandOffAndTheSubscriptionEndsAfterIt() throws Exception {
        Hold first = locker.acquire("job");
        CompletableFuture<Hold> second = inThread(() -> locker.acquire("job"));
        eventually(() -> subscriptions() == 1);
        first.release();
        second.get().release();
        eventually(() -> subscriptions() == 0);
        eventually(() -> Thread.getAllStackTraces().keySet().stream().noneMatch(thread -> thread.getName().equals("lualock-subscriber")));
    }

    @Test
    void aRefusalIsReportedAtOnceInRedissWords() {
        Admin.run("CONFIG", "SET", "maxmemory", "1");
        try {
            assertThatThrownBy(() -> locker.acquire("job")).isExactlyInstanceOf(LockException.class)
                    .hasMessageContaining("OOM command not allowed").hasMessageNotContaining("channel");
        } finally {
            Admin.run("CONFIG", "SET", "maxmemory", "0");
        }
    }

    @Test
    void aTransientReplyIsRiddenOut() throws Exception {
        Admin.run("CONFIG", "RESETSTAT");
        Admin.run("CONFIG", "SET", "min-replicas-to-write", "1");
        CompletableFuture<Hold> waiter = inThread(() -> locker.acquire("job"));
        try {
            eventually(() -> Admin.run("INFO", "errorstats").matches("(?s).*errorstat_(NOREPLICAS|ERR):count=([3-9]|\\d\\d).*"));
        } finally {
            Admin.run("CONFIG", "SET", "min-replicas-to-write", "0");
        }
        waiter.get().release();
    }
}
