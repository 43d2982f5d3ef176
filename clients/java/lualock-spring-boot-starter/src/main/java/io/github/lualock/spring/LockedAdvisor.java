package io.github.lualock.spring;

import io.github.lualock.Locker;
import java.lang.reflect.Method;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.transaction.interceptor.BeanFactoryTransactionAttributeSourceAdvisor;
import org.springframework.util.function.SingletonSupplier;

/** Has Spring put a lock around each method that has the annotation. */
final class LockedAdvisor implements PointcutAdvisor, Ordered {
    // Spring Security's checks have lower numbers, so they come first.
    private static final int ORDER = 1000;

    private final ListableBeanFactory beans;
    private final LockedMethods methods;
    // The locker is looked up on first use, because Spring makes advisors before it can make ordinary beans.
    private final Supplier<Locker> locker;
    private final MethodInterceptor advice = this::invoke;

    LockedAdvisor(ListableBeanFactory beans, LockedMethods methods) {
        this.beans = beans;
        this.methods = methods;
        locker = SingletonSupplier.of(() -> beans.getBean(Locker.class));
    }

    private Object invoke(MethodInvocation invocation) throws Throwable {
        LockedMethod method = methods.get(invocation.getMethod(), AopUtils.getTargetClass(invocation.getThis()));
        return LockedCall.run(method.lockFor(locker.get(), invocation.getArguments()), method.isTransactional(), invocation);
    }

    @Override
    public MethodInterceptor getAdvice() {
        return advice;
    }

    @Override
    public Pointcut getPointcut() {
        StaticMethodMatcherPointcut pointcut = new StaticMethodMatcherPointcut() {
            @Override
            public boolean matches(Method method, Class<?> beanClass) {
                return LockedMethods.isLocked(method, beanClass);
            }
        };
        pointcut.setClassFilter(type -> AnnotationUtils.isCandidateClass(type, Locked.class));
        return pointcut;
    }

    /**
     * Orders the lock around the transaction, even if the application has given transactions an earlier order. The one
     * exception is HIGHEST_PRECEDENCE, which nothing can precede.
     */
    @Override
    public int getOrder() {
        return beans.getBeanProvider(BeanFactoryTransactionAttributeSourceAdvisor.class, false).stream()
                .mapToInt(transactions -> Math.max(transactions.getOrder(), HIGHEST_PRECEDENCE + 1) - 1).reduce(ORDER, Math::min);
    }
}
