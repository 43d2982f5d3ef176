package io.github.lualock.spring;

import io.github.lualock.LockOptions;
import io.github.lualock.Locker;
import io.github.lualock.ThreadLock;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.scheduling.annotation.Async;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;

/** What the annotation on one method asks for. The constructor throws if that cannot be done. */
final class LockedMethod {
    private final ConfigurableBeanFactory beans;
    private final NameExpression name;
    private final LockOptions options;
    private final boolean transactional;

    LockedMethod(Method method, Class<?> beanClass, MergedAnnotation<Locked> annotation, ConfigurableBeanFactory beans) {
        this.beans = beans;
        Locked locked = annotation.synthesize();
        checkSignature(method, beanClass);
        // The annotation may be on an interface's method, whose parameters have other names than the bean's.
        name = new NameExpression(beans.resolveEmbeddedValue(locked.value()), (Method) annotation.getSource(), beans);
        options = optionsOf(locked, beans.getBean(LualockProperties.class));
        transactional = new AnnotationTransactionAttributeSource(false).getTransactionAttribute(method, beanClass) != null;
    }

    private static void checkSignature(Method method, Class<?> beanClass) {
        if ((method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL)) != 0) {
            throw new IllegalArgumentException("a proxy cannot intercept a private, static or final method");
        }
        Class<?> result = method.getReturnType();
        boolean isAsync = AnnotatedElementUtils.hasAnnotation(method, Async.class)
                || AnnotatedElementUtils.hasAnnotation(beanClass, Async.class);
        if (isAsync && Future.class.isAssignableFrom(result)) {
            return;
        }
        if (Future.class.isAssignableFrom(result) || CompletionStage.class.isAssignableFrom(result)
                || Flow.Publisher.class.isAssignableFrom(result) || ReactiveAdapterRegistry.getSharedInstance().getAdapter(result) != null
                || KotlinDetector.isSuspendingFunction(method)) {
            throw new IllegalArgumentException("it returns a future or a publisher, so its work would go on after the lock is released."
                    + " Return the result itself, or add @Async and return a completed future.");
        }
    }

    private LockOptions optionsOf(Locked locked, LualockProperties defaults) {
        LockOptions result = LockOptions.defaults()
                .withTtl(time(locked.ttl()).orElse(defaults.getTtl()))
                .withMaxWait(time(locked.maxWait()).orElse(defaults.getMaxWait()))
                .withMinHold(time(locked.minHold()).orElse(Duration.ZERO))
                .withLabel(text(locked.label()).orElse(defaults.getLabel()));
        result = time(locked.maxHold()).map(result::withMaxHold).orElse(result);
        result = locked.fence() ? result.withFence() : result;
        result = locked.shared() ? result.withShared() : result;
        return locked.semaphore() != 0 ? result.withSemaphore(locked.semaphore()) : result;
    }

    private Optional<String> text(String attribute) {
        return Optional.ofNullable(beans.resolveEmbeddedValue(attribute)).map(String::strip).filter(text -> !text.isEmpty());
    }

    private Optional<Duration> time(String attribute) {
        return text(attribute).map(DurationStyle::detectAndParse);
    }

    ThreadLock lockFor(Locker locker, Object[] arguments) {
        Object key = name.evaluate(arguments);
        return key instanceof byte[] bytes ? locker.asLock(bytes, options) : locker.asLock((String) key, options);
    }

    boolean isTransactional() {
        return transactional;
    }
}
