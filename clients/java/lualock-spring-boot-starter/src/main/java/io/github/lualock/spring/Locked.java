package io.github.lualock.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a bean's method under a Redis lock, which is renewed meanwhile. A thread that has the lock enters it again
 * without waiting. The method finds its hold in {@link CurrentLock}.
 *
 * <p>The lock is taken before the method's transaction begins, and released after it has completed. Inside a
 * transaction that is already open, it is kept until that one completes. Redis must confirm the hold before such a
 * commit, or the transaction is rolled back. {@code @Async} goes around the lock.
 *
 * <p>The caller gets a {@link io.github.lualock.LockHeldException} if the wait is over, and a
 * {@link io.github.lualock.LockLostException} if the lock was lost. A loss after the commit of the method's
 * transaction is only logged.
 *
 * <p>As with {@code @Transactional}, a call from inside the same object takes no lock. Times are written as in
 * properties, such as "500ms" or "10s". They and the label may have <code>${placeholders}</code>.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface Locked {
    /**
     * The lock's name as a SpEL expression, such as {@code "'invoice:' + #id"}. It may use the method's parameters,
     * {@code @beans} and <code>${placeholders}</code>. The name is the key: text in UTF-8, or a {@code byte[]} as it is.
     *
     * <p>The call fails and runs nothing if the name is null or empty, or if a part that is joined with + is null or has no
     * {@code toString} of its own.
     */
    String value();

    /** The longest wait. "0" tries once. The default is the property {@code lualock.max-wait}. */
    String maxWait() default "";

    /** The lease. The default is the property {@code lualock.ttl}. */
    String ttl() default "";

    /** Takes a read lock. */
    boolean shared() default false;

    /** Takes a hold that at most so many share. 0 means that the lock is no semaphore. */
    int semaphore() default 0;

    /** Keeps the lock taken for so long from the grant, even if the method returns sooner. */
    String minHold() default "";

    /** Stops renewing so long after the grant, and so frees the lock of a method that hangs. */
    String maxHold() default "";

    /** Asks for a fence, which the method reads from {@link CurrentLock#hold()}. */
    boolean fence() default false;

    /** What operators see beside the token. The default is the property {@code lualock.label}. */
    String label() default "";
}
