package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.Hold;
import io.github.lualock.LockException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.script.RedisScript;

/** The server's replies and messages reach the locker through each kind of connection factory. */
abstract class ServerTest extends AppTest {
    ServerTest(Class<?>... beans) {
        super(Apps.start(beans));
    }

    static class PlainTest extends ServerTest {
    }

    /** The factory is wrapped here, as for tracing. So the locker borrows its connections, whichever the library. */
    static class WrappedTest extends ServerTest {
        WrappedTest() {
            super(Wrapper.class);
        }
    }

    static class Wrapper implements BeanPostProcessor {
        @Override
        public Object postProcessAfterInitialization(Object bean, String name) {
            return bean instanceof RedisConnectionFactory ? new ProxyFactory(bean).getProxy() : bean;
        }
    }

    private long subscriptions() {
        return redis.execute(RedisScript.of("return #redis.call('pubsub', 'channels', 'lualock:*')", Long.class), List.of());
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
            // It has been refused at least twice, and has come again.
            eventually(() -> Admin.run("INFO", "commandstats").matches("(?s).*cmdstat_evalsha:calls=([3-9]|\\d\\d).*"));
        } finally {
            Admin.run("CONFIG", "SET", "min-replicas-to-write", "0");
        }
        waiter.get().release();
    }
}
