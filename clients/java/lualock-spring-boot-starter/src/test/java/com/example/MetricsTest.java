package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.Hold;
import io.github.lualock.LockLostException;
import io.github.lualock.LockOptions;
import io.github.lualock.Locker;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

class MetricsTest {
    static class Meters {
        @Bean
        MeterRegistry registry() {
            return new SimpleMeterRegistry();
        }
    }

    @Test
    void theMetersFollowTheLocks() throws Exception {
        try (ConfigurableApplicationContext app = Apps.start(Meters.class)) {
            Apps.emptyRedis(app);
            Locker locker = app.getBean(Locker.class);
            MeterRegistry meters = app.getBean(MeterRegistry.class);

            Hold first = locker.acquire("job");
            assertThat(locker.tryAcquire("job")).isEmpty();
            CompletableFuture<Hold> next = inThread(() -> locker.acquire("job", LockOptions.defaults().withTtl(Duration.ofSeconds(3))));
            eventually(() -> meters.get("lualock.waiting").gauge().value() == 1);
            assertThat(meters.get("lualock.held").gauge().value()).isOne();
            first.release();

            Hold second = next.get();
            Admin.run("ACL", "SETUSER", "default", "-evalsha");
            eventually(() -> !second.isHeld());
            Admin.run("ACL", "SETUSER", "default", "+evalsha");
            assertThatThrownBy(second::close).isInstanceOf(LockLostException.class);

            assertThat(meters.get("lualock.wait.duration").tag("lualock.outcome", "acquired").timer().count()).isEqualTo(2);
            assertThat(meters.get("lualock.wait.duration").tag("lualock.outcome", "held").timer().count()).isOne();
            assertThat(meters.get("lualock.hold.duration").timer().count()).isEqualTo(2);
            assertThat(meters.get("lualock.losses").counter().count()).isOne();
            assertThat(meters.get("lualock.renewal.failures").counter().count()).isPositive();
            assertThat(meters.get("lualock.held").gauge().value()).isZero();
            assertThat(meters.get("lualock.waiting").gauge().value()).isZero();
        }
    }
}
