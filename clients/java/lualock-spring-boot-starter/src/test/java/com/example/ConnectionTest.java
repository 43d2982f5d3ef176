package com.example;

import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.lualock.spring.CurrentLock;
import io.github.lualock.spring.Locked;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.serializer.StringRedisSerializer;
import org.springframework.transaction.support.TransactionTemplate;

/** The locker uses the application's connection factory, but no serializer, transaction or pool limit affects it. */
class ConnectionTest extends AppTest {
    private final Work work = app.getBean(Work.class);

    ConnectionTest() {
        super(Apps.start(List.of("spring.data.redis.database=3", "spring.data.redis.lettuce.pool.enabled=false", "spring.aop.auto=false"),
                Work.class));
    }

    static class Work {
        @Bean
        static RedisTemplate<Object, Object> redisTemplate(RedisConnectionFactory factory) {
            RedisTemplate<Object, Object> template = new RedisTemplate<>();
            template.setConnectionFactory(factory);
            template.setKeySerializer(new StringRedisSerializer(StandardCharsets.UTF_16));
            template.setEnableTransactionSupport(true);
            return template;
        }

        @Locked("#name")
        <T> T run(String name, Supplier<T> body) {
            return body.get();
        }
    }

    /** Binds a connection to the thread's transaction. From then on its commands are only queued. */
    private void beginMulti() {
        RedisTemplate<?, ?> template = app.getBean("redisTemplate", RedisTemplate.class);
        assertThat(template.<Boolean>execute(RedisConnection::isQueueing, true)).isTrue();
    }

    @Test
    void theFactoryIsThatOfTheLibraryUnderTest() {
        assertThat(app.getBean(RedisConnectionFactory.class).getClass().getSimpleName())
                .isEqualToIgnoringCase(System.getenv("LUALOCK_TEST_LIBRARY") + "ConnectionFactory");
    }

    @Test
    void neitherASerializerNorAnOpenMultiReachesTheLock() {
        app.getBean(TransactionTemplate.class).executeWithoutResult(open -> {
            beginMulti();
            work.run("job", () -> assertThat(inThread(() -> redis.opsForValue().get("job")).join()).isEqualTo(CurrentLock.hold().token()));
        });
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void transactionsThatHaveAllOfThePoolsConnectionsStillCommit() {
        // Boot's pool for Jedis has eight connections.
        CyclicBarrier allOpen = new CyclicBarrier(8);
        List<CompletableFuture<Object>> threads = IntStream.range(0, 8).mapToObj(i -> inThread(() ->
                app.getBean(TransactionTemplate.class).execute(open -> {
                    beginMulti();
                    inThread(allOpen::await).join();
                    work.run("job" + i, () -> null);
                    return inThread(allOpen::await).<Object>thenApply(order -> order).join();
                }))).toList();
        threads.forEach(CompletableFuture::join);
        assertThat(redis.keys("*")).isEmpty();
    }
}
