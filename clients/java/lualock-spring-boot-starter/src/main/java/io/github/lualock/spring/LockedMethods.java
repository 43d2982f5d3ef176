package io.github.lualock.spring;

import io.github.lualock.Locker;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.commons.logging.LogFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.FactoryBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.MethodClassKey;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Finds the methods that have the annotation. It reads them all at start-up, so that a mistake stops the application. */
final class LockedMethods implements SmartInitializingSingleton {
    private final ConfigurableListableBeanFactory beans;
    private final Map<MethodClassKey, LockedMethod> known = new ConcurrentHashMap<>();

    LockedMethods(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    static boolean isLocked(Method method, Class<?> beanClass) {
        return annotationOn(AopUtils.getMostSpecificMethod(method, beanClass)).isPresent();
    }

    private static MergedAnnotation<Locked> annotationOn(Method method) {
        return MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY).get(Locked.class);
    }

    LockedMethod get(Method method, Class<?> beanClass) {
        // Reading may create beans, which may call other such methods. So it must not run inside computeIfAbsent.
        MethodClassKey key = new MethodClassKey(method, beanClass);
        LockedMethod found = known.get(key);
        if (found == null) {
            found = read(AopUtils.getMostSpecificMethod(method, beanClass), beanClass);
            known.put(key, found);
        }
        return found;
    }

    private LockedMethod read(Method method, Class<?> beanClass) {
        MergedAnnotation<Locked> annotation = annotationOn(method);
        try {
            if (MergedAnnotations.from((Method) annotation.getSource()).stream(Locked.class).count() > 1) {
                throw new IllegalArgumentException("the method has a second @Locked, and can take only one lock");
            }
            return new LockedMethod(method, beanClass, annotation, beans);
        } catch (RuntimeException e) {
            throw new IllegalStateException("@Locked(\"" + annotation.getString("value") + "\") on "
                    + ClassUtils.getQualifiedMethodName(method) + " cannot work: " + e.getMessage(), e);
        }
    }

    /** A bean that does not exist yet, such as a lazy one, is checked by its declared type. */
    @Override
    public void afterSingletonsInstantiated() {
        for (String name : beans.getBeanDefinitionNames()) {
            Object singleton = beans.getSingleton(name);
            Class<?> type = AopUtils.isAopProxy(singleton) ? AopUtils.getTargetClass(singleton) : beans.getType(name, false);
            if (type == null || !checkAll(ClassUtils.getUserClass(type))) {
                continue;
            }
            // This throws if there are two, and none is primary.
            beans.getBean(Locker.class);
            // This is only a warning, because a test's mock of the bean has no proxy either.
            if (singleton != null && !AopUtils.isAopProxy(singleton) && !(singleton instanceof FactoryBean)) {
                LogFactory.getLog(Locked.class).warn("the bean " + name + " has no proxy, so its @Locked methods take no lock."
                        + " It may have been made too early, for a post-processor.");
            }
        }
    }

    /** Tells whether the class has any method with the annotation. */
    private boolean checkAll(Class<?> beanClass) {
        if (!AnnotationUtils.isCandidateClass(beanClass, Locked.class)) {
            return false;
        }
        List<Method> locked = Stream.of(ReflectionUtils.getUniqueDeclaredMethods(beanClass, ReflectionUtils.USER_DECLARED_METHODS))
                .filter(method -> isLocked(method, beanClass)).toList();
        locked.forEach(method -> get(method, beanClass));
        return !locked.isEmpty();
    }
}
