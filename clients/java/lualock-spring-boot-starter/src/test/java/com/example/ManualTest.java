package com.example;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.lualock.spring.CurrentLock;
import io.github.lualock.spring.Locked;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Runs the Spring snippets of docs/java.md. clients/java_package_test.go checks that each one there stands here. */
class ManualTest {
    @EnableSchedulerLock(defaultLockAtMostFor = "1m")
    static class Invoices {
        private final StringRedisTemplate redis;
        private final JdbcTemplate sql;

        Invoices(StringRedisTemplate redis, JdbcTemplate sql) {
            this.redis = redis;
            this.sql = sql;
        }

        @Locked("'invoice:' + #id")
        public void send(long id) {
            deliver(id);
        }

        @Locked(value = "'invoice:' + #id", maxWait = "5s", fence = true)
        @Transactional
        public boolean markPaid(long id) {
            long fence = CurrentLock.hold().fence();
            return sql.update("update invoice set paid = true, fence = ? where id = ? and fence <= ?", fence, id, fence) == 1;
        }

        @SchedulerLock(name = "reminders", lockAtMostFor = "10m", lockAtLeastFor = "1m")
        public void remind() {
            sendReminders();
        }

        private void deliver(long id) {
            redis.opsForValue().set("lease", redis.getExpire("invoice:" + id).toString());
        }

        private void sendReminders() {
            redis.opsForValue().increment("reminders sent");
        }
    }

    @Test
    void theSnippetsDoWhatTheManualSays() {
        try (ConfigurableApplicationContext app = Apps.start(Invoices.class)) {
            StringRedisTemplate redis = Apps.emptyRedis(app);
            Invoices invoices = app.getBean(Invoices.class);

            invoices.send(42);
            assertThat(Long.valueOf(redis.opsForValue().get("lease"))).isBetween(1L, 30L);

            JdbcTemplate sql = app.getBean(JdbcTemplate.class);
            sql.execute("create table invoice (id int, paid boolean, fence bigint)");
            sql.execute("insert into invoice values (1, false, 0), (2, false, 9e18)");
            assertThat(invoices.markPaid(1)).isTrue();
            assertThat(invoices.markPaid(2)).isFalse();

            invoices.remind();
            invoices.remind();
            assertThat(redis.opsForValue().get("reminders sent")).isEqualTo("1");
            assertThat(redis.getExpire("reminders")).isBetween(1L, 60L);
        }
    }
}
