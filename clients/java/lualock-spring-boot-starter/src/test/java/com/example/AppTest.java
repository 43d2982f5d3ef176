package com.example;

import io.github.lualock.Locker;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Gives all the tests of a class one application, and each of them an empty Redis. */
abstract class AppTest {
    final ConfigurableApplicationContext app;
    final Locker locker;
    StringRedisTemplate redis;

    AppTest(ConfigurableApplicationContext app) {
        this.app = app;
        locker = app.getBean(Locker.class);
    }

    @BeforeEach
    void emptyRedis() {
        redis = Apps.emptyRedis(app);
    }

    @AfterAll
    void stop() {
        app.close();
    }
}
