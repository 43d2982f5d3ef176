package com.example;

import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;

/**
 * Starts Boot applications as a user would, from a package that sees only the public API. clients/java_test.go chooses
 * the Redis library by the class path, and sets spring.data.redis.* as system properties.
 */
final class Apps {
    static final Duration PATIENCE = Duration.ofSeconds(30);

    @EnableAutoConfiguration
    static class Boot {
    }

    private Apps() {
    }

    static ConfigurableApplicationContext start(Class<?>... beans) {
        return start(List.of(), beans);
    }

    static ConfigurableApplicationContext start(List<String> properties, Class<?>... beans) {
        return new SpringApplicationBuilder(beans).sources(Boot.class).properties(properties.toArray(new String[0])).run();
    }

    /** Returns a view of the keys as they are, after it has deleted them all. */
    static StringRedisTemplate emptyRedis(ConfigurableApplicationContext app) {
        StringRedisTemplate redis = app.getBean(StringRedisTemplate.class);
        redis.execute(connection -> {
            connection.serverCommands().flushDb();
            return null;
        }, true);
        return redis;
    }

    static void eventually(Callable<Boolean> condition) {
        await().atMost(PATIENCE).pollInterval(Duration.ofMillis(5)).pollInSameThread().until(condition);
    }

    static <T> CompletableFuture<T> inThread(Callable<T> work) {
        return CompletableFuture.supplyAsync(() -> {
            try {
                return work.call();
            } catch (Exception e) {
                throw new CompletionException(e);
            }
        }, task -> new Thread(task).start());
    }
}
