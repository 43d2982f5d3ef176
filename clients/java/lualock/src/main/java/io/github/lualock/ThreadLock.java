package io.github.lualock;

import java.util.concurrent.locks.Lock;

/**
 * A Redis lock as a {@link Lock}. The thread that locks it owns it, and may lock it again. That is counted in this
 * process, for all the views that one {@link Locker} has of one name. The first entry's options govern the hold.
 *
 * <p>These cases throw an unchecked exception, and leave the count as it was:
 * <ul>
 * <li>Redis refuses or does not answer: as for {@link Locker}.
 * <li>The options have a longest wait, and it is over in {@code lock} or {@code lockInterruptibly}:
 *     {@link LockHeldException}. The two forms of {@code tryLock} have their own.
 * <li>The thread enters again after its hold was lost: {@link LockLostException}.
 * <li>It enters again with options that its hold does not meet, such as exclusive inside shared, or with a fence
 *     inside a hold that has none: {@link IllegalStateException}.
 * </ul>
 *
 * <p>The last {@code unlock} {@linkplain Hold#close() closes} the hold. If that throws for a loss, the thread has
 * unlocked all the same. A thread that is not the owner gets an {@link IllegalMonitorStateException}.
 * {@code tryLock()} does not jump the queue. There are no conditions.
 */
public interface ThreadLock extends Lock {
    /** Returns how often the current thread has locked this name and not yet unlocked it. */
    int getHoldCount();

    /**
     * Returns the current thread's hold, for its fence or to learn of a loss.
     *
     * @throws IllegalMonitorStateException if the thread is not the owner
     */
    Hold hold();
}
