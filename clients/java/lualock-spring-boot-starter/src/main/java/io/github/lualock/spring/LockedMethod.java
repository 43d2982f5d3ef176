package io.github.lualock.spring;

import io.github.lualock.LockOptions;
import io.github.lualock.Locker;
import io.github.lualock.ThreadLock;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;

/** What the annotation on one method asks for. The constructor throws if that cannot be done. */
final class LockedMethod {
    private static final Set<Integer> BEGIN_A_TRANSACTION = Set.of(TransactionDefinition.PROPAGATION_REQUIRED,
            TransactionDefinition.PROPAGATION_REQUIRES_NEW, TransactionDefinition.PROPAGATION_NESTED);

    private final ConfigurableBeanFactory beans;
    private final NameExpression name;
    private final LockOptions options;
    private final boolean transactional;

    LockedMethod(Method method, Class<?> beanClass, MergedAnnotation<Locked> annotation, ConfigurableBeanFactory beans) {
        this.beans = beans;
        Locked locked = annotation.synthesize();
        Signatures.check(method, beanClass);
        // The annotation may be on an interface's method, whose parameters have other names than the bean's.
        name = new NameExpression(beans.resolveEmbeddedValue(locked.value()), (Method) annotation.getSource(), beans);
        options = optionsOf(locked, beans.getBean(LualockProperties.class));
        TransactionDefinition transaction = new AnnotationTransactionAttributeSource(false).getTransactionAttribute(method, beanClass);
        transactional = transaction != null && BEGIN_A_TRANSACTION.contains(transaction.getPropagationBehavior());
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

    /** Tells whether all of the method's work is in one transaction. */
    boolean isTransactional() {
        return transactional;
    }
}
