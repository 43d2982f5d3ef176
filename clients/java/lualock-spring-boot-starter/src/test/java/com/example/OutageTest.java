package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.lualock.Locker;
import io.github.lualock.spring.Locked;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Replays an outage in which lock keys with no expiry pile up, and the move to lualock that ends it. */
@Tag("neighbours")
class OutageTest {
    private static final int ORDERS = 200;

    /** The service as it was. Its template is Boot's default one, which serializes keys as Java objects. */
    static class OldOrders {
        private static final long LEASE_MILLIS = 10;

        private final RedisTemplate<Object, Object> template;

        OldOrders(RedisTemplate<Object, Object> redisTemplate) {
            template = redisTemplate;
        }

        void ship(int id) {
            String name = "lock:order:" + id;
            byte[] expiry = Long.toString(System.currentTimeMillis() + LEASE_MILLIS).getBytes(UTF_8);
            if (template.execute((RedisCallback<Boolean>) connection -> connection.stringCommands().setNX(name.getBytes(UTF_8), expiry))) {
                template.opsForValue().set("last shipped", id);
                template.delete(name);
            }
        }
    }

    /** The same service after the move, with the same template. */
    static class NewOrders {
        private final RedisTemplate<Object, Object> template;

        NewOrders(RedisTemplate<Object, Object> redisTemplate) {
            template = redisTemplate;
        }

        @Locked("'lock:order:' + #id")
        <T> T ship(int id, Supplier<T> meanwhile) {
            template.opsForValue().set("last shipped", id);
            return meanwhile.get();
        }
    }

    private record Run(int exitCode, String output) {
    }

    private static Process startLualock(String... args) throws IOException {
        List<String> command = Stream.concat(Stream.of(System.getenv("LUALOCK_TEST_COMMAND")), Stream.of(args)).toList();
        return new ProcessBuilder(command).redirectErrorStream(true).start();
    }

    private static Run lualock(String... args) {
        return inThread(() -> {
            Process process = startLualock(args);
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            return new Run(process.waitFor(), output.replaceAll("\\s+", " "));
        }).join();
    }

    @Test
    void keysPileUpAreClearedAndNeverComeBack(@TempDir Path directory) throws Exception {
        try (ConfigurableApplicationContext app = Apps.start(OldOrders.class)) {
            StringRedisTemplate redis = Apps.emptyRedis(app);
            for (int id = 0; id < ORDERS; id++) {
                app.getBean(OldOrders.class).ship(id);
            }
            assertThat(redis.keys("lock:*")).hasSize(ORDERS).allMatch(key -> redis.getExpire(key) == -1);

            eventually(() -> lualock("audit", "lock:*").output().matches(".*the stored time has passed \\([^)]*\\): " + ORDERS + " .*"));
            Run audit = lualock("audit", "lock:*");
            assertThat(audit.exitCode()).isOne();
            assertThat(audit.output()).contains("SETNX writes the plain name while DEL sends it through the serializer");

            Run reap = lualock("reap", "--older-than", "0s", "--apply", "--backup", directory.resolve("locks.jsonl").toString(), "lock:*");
            assertThat(reap.output()).contains("Deleted: " + ORDERS);
            assertThat(redis.keys("lock:*")).isEmpty();
        }

        try (ConfigurableApplicationContext app = Apps.start(NewOrders.class)) {
            NewOrders orders = app.getBean(NewOrders.class);
            StringRedisTemplate redis = app.getBean(StringRedisTemplate.class);
            List<Long> leases = new ArrayList<>();
            for (int id = 0; id < ORDERS; id++) {
                String key = "lock:order:" + id;
                leases.add(orders.ship(id, () -> redis.getExpire(key)));
            }
            assertThat(leases).allMatch(lease -> lease > 0);

            Run rival = orders.ship(1, () -> lualock("run", "--nonblock", "--conflict-exit-code", "9", "lock:order:1", "--", "true"));
            assertThat(rival.exitCode()).as(rival.output()).isEqualTo(9);

            // This one has the lock until its input ends.
            Process holder = startLualock("run", "lock:order:1", "--", "cat");
            eventually(() -> redis.hasKey("lock:order:1"));
            CompletableFuture<String> shipping = inThread(() -> orders.ship(1, () -> "shipped"));
            eventually(() -> app.getBean(Locker.class).inspect("lock:order:1").waiters() == 1);
            assertThat(shipping).isNotDone();
            holder.getOutputStream().close();
            assertThat(holder.waitFor()).isZero();
            assertThat(shipping.get()).isEqualTo("shipped");

            assertThat(redis.keys("*lock:*")).isEmpty();
            assertThat(lualock("audit", "lock:*").exitCode()).isZero();
        }
    }
}
