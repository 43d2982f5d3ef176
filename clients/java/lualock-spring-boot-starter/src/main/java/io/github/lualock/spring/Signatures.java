package io.github.lualock.spring;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.ClassUtils;

/** Refuses the methods whose work would run with no lock, though they have the annotation. */
final class Signatures {
    private Signatures() {
    }

    static void check(Method method, Class<?> beanClass) {
        if ((method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL)) != 0) {
            throw new IllegalArgumentException("a proxy cannot intercept a private, static or final method");
        }
        if (isLifecycleCallback(method, beanClass)) {
            throw new IllegalArgumentException("Spring calls it without the proxy. Move the work to an ApplicationRunner.");
        }
        if (returnsBeforeItsWorkIsDone(method, beanClass)) {
            throw new IllegalArgumentException("it returns a future or a publisher, so its work would go on after the lock is released."
                    + " Return the result itself, or add @Async and return a completed future.");
        }
    }

    private static boolean isLifecycleCallback(Method method, Class<?> beanClass) {
        return AnnotatedElementUtils.isAnnotated(method, "jakarta.annotation.PostConstruct")
                || AnnotatedElementUtils.isAnnotated(method, "jakarta.annotation.PreDestroy")
                || Stream.of(InitializingBean.class, DisposableBean.class)
                        .anyMatch(type -> type.isAssignableFrom(beanClass) && ClassUtils.hasMethod(type, method));
    }

    private static boolean returnsBeforeItsWorkIsDone(Method method, Class<?> beanClass) {
        Class<?> result = ResolvableType.forMethodReturnType(method, beanClass).toClass();
        if (Future.class.isAssignableFrom(result)) {
            return !AnnotatedElementUtils.hasAnnotation(method, Async.class)
                    && !AnnotatedElementUtils.hasAnnotation(beanClass, Async.class);
        }
        return CompletionStage.class.isAssignableFrom(result) || Flow.Publisher.class.isAssignableFrom(result)
                || ReactiveAdapterRegistry.getSharedInstance().getAdapter(result) != null || KotlinDetector.isSuspendingFunction(method);
    }
}
