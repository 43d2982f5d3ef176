package io.github.lualock.spring;

import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.aop.support.AopUtils;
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
            return new LockedMethod(method, beanClass, annotation, beans);
        } catch (RuntimeException e) {
            throw new IllegalStateException("@Locked(\"" + annotation.getString("value") + "\") on "
                    + ClassUtils.getQualifiedMethodName(method) + " cannot work: " + e.getMessage(), e);
        }
    }

    /** It goes by the beans' types, so it also covers those that are lazy or have another scope. */
    @Override
    public void afterSingletonsInstantiated() {
        for (String name : beans.getBeanDefinitionNames()) {
            Object singleton = beans.getSingleton(name);
            Class<?> type = AopUtils.isAopProxy(singleton) ? AopUtils.getTargetClass(singleton) : beans.getType(name, false);
            if (type != null && AnnotationUtils.isCandidateClass(type, Locked.class)) {
                Class<?> beanClass = ClassUtils.getUserClass(type);
                ReflectionUtils.doWithMethods(beanClass, method -> get(method, beanClass),
                        ReflectionUtils.USER_DECLARED_METHODS.and(method -> isLocked(method, beanClass)));
            }
        }
    }
}
