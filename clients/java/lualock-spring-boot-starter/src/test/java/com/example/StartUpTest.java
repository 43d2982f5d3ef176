package com.example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.Locker;
import io.github.lualock.spring.Locked;
import io.github.lualock.spring.LualockAutoConfiguration;
import jakarta.annotation.PostConstruct;
import java.io.InputStream;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Proxy;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.support.PropertySourcesPlaceholderConfigurer;
import org.springframework.core.env.MapPropertySource;
import org.springframework.scheduling.annotation.Async;

/** None of these needs Redis. */
class StartUpTest {
    record Order(String customer, List<Order> parts, Map<String, String> tags) {
    }

    static class AnyName {
        @Locked(value = "${name}", ttl = "${ttl}")
        void run(long id, Order order, Object anything) {
        }
    }

    static class Private {
        @Locked("'a'")
        private void run() {
        }
    }

    static class Final {
        @Locked("'a'")
        final void run() {
        }
    }

    static class Static {
        @Locked("'a'")
        static void run() {
        }
    }

    static class Future {
        @Locked("'a'")
        CompletableFuture<String> run() {
            return null;
        }
    }

    static class Stage {
        @Locked("'a'")
        CompletionStage<String> run() {
            return null;
        }
    }

    static class Publisher {
        @Async
        @Locked("'a'")
        Flow.Publisher<String> run() {
            return null;
        }
    }

    static class Mono {
        @Locked("'a'")
        reactor.core.publisher.Mono<String> run() {
            return null;
        }
    }

    static class Generic<R> {
        @Locked("'a'")
        R run() {
            return null;
        }
    }

    static class InheritedMono extends Generic<reactor.core.publisher.Mono<String>> {
    }

    static class Initializer {
        @PostConstruct
        @Locked("'a'")
        void run() {
        }
    }

    @Locked("'b'")
    @Retention(RetentionPolicy.RUNTIME)
    @interface LockedOnB {
    }

    static class Twice {
        @LockedOnB
        @Locked("'a'")
        void run() {
        }
    }

    static class SharedFence {
        @Locked(value = "'a'", shared = true, fence = true)
        void run() {
        }
    }

    /** The bean is lazy, since a mistake in one must not wait for its first use. */
    private static void start(Class<?> bean, String name, String ttl) {
        try (AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext()) {
            context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", Map.of("name", name, "ttl", ttl)));
            context.registerBean("locker", Locker.class, StartUpTest::unusedLocker);
            context.registerBean("tested", bean, definition -> definition.setLazyInit(true));
            context.register(PropertySourcesPlaceholderConfigurer.class, LualockAutoConfiguration.class);
            context.refresh();
        }
    }

    private static Locker unusedLocker() {
        return (Locker) Proxy.newProxyInstance(Locker.class.getClassLoader(), new Class<?>[] {Locker.class},
                (proxy, method, args) -> method.getName().equals("hashCode") ? 0 : null);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            'invoice: + #id            | terminating
            invoice:42                 | EL1041E
            invoice                    | put text in 'quotes'
            daily-report               | put text in 'quotes'
            'invoice:' + id            | # before a parameter
            'invoice:' + #idd          | no parameter #idd
            'invoice:' + #p3           | no parameter #p3
            "#order.tags[#key]"        | no parameter #key
            "#order.costumer"          | no public costumer
            "#order.customer.lower()"  | no public lower()
            "#id.value"                | no public value
            T(com.Nope).of(#id)        | com.Nope
            "#hash(#id)"               | stands for nothing
            'invoice:#id'              | join the parts with +
            'invoice:#{#id}'           | join the parts with +
            @nobody.name()             | no bean @nobody
            ''                         | always null or empty
            null                       | always null or empty
            ${missing}                 | missing
            """)
    void aBadExpressionStopsTheApplication(String name, String cause) {
        assertThatThrownBy(() -> start(AnyName.class, name, "")).hasMessageContaining("AnyName.run").hasMessageContaining(cause);
    }

    @ParameterizedTest
    @ValueSource(strings = {"'a'", "#id", "#a0 + ':' + #order?.customer.toLowerCase()", "#anything.whatever", "#order.tags[region]",
        "#order.parts.?[customer != null].![#this.customer]", "T(Math).max(#id, 0)", "@locker.toString()", "#order.customer ?: 'none'",
        "{a: 'x', b: 'y'}[#order.customer]", "'issue #1'", "#order.customer.blank + ':' + #order.parts.size()"})
    void aGoodExpressionDoesNot(String name) {
        assertThatNoException().isThrownBy(() -> start(AnyName.class, name, " 1m "));
    }

    @Test
    void aBadOptionStopsTheApplication() {
        assertThatThrownBy(() -> start(AnyName.class, "'a'", "soon")).hasMessageContaining("'soon' is not a valid duration");
        assertThatThrownBy(() -> start(AnyName.class, "'a'", "5")).hasMessageContaining("ttl must be from 10 ms to 30 days");
        assertThatThrownBy(() -> start(SharedFence.class, "", "")).hasMessageContaining("a shared hold has no fence");
    }

    @ParameterizedTest
    @ValueSource(classes = {Private.class, Final.class, Static.class})
    void soDoesAMethodThatNoProxyCanIntercept(Class<?> bean) {
        assertThatThrownBy(() -> start(bean, "", "")).hasMessageContaining("a proxy cannot intercept");
    }

    @ParameterizedTest
    @ValueSource(classes = {Future.class, Stage.class, Publisher.class, Mono.class, InheritedMono.class})
    void soDoesAMethodWhoseWorkWouldOutlastItsLock(Class<?> bean) {
        assertThatThrownBy(() -> start(bean, "", "")).hasMessageContaining("returns a future or a publisher");
    }

    @Test
    void soDoesALockThatWouldBeSkipped() {
        assertThatThrownBy(() -> start(Initializer.class, "", "")).hasMessageContaining("without the proxy");
        assertThatThrownBy(() -> start(Twice.class, "", "")).hasMessageContaining("a second @Locked");
    }

    @Test
    void theJarDescribesThePropertiesToIdes() throws Exception {
        URL jar = Locked.class.getProtectionDomain().getCodeSource().getLocation();
        try (InputStream metadata = URI.create("jar:" + jar + "!/META-INF/spring-configuration-metadata.json").toURL().openStream()) {
            assertThat(new String(metadata.readAllBytes(), StandardCharsets.UTF_8))
                    .contains("lualock.ttl", "lualock.max-wait", "lualock.label", "lualock.shutdown-timeout", "\"30s\"", "0 tries once");
        }
    }
}
