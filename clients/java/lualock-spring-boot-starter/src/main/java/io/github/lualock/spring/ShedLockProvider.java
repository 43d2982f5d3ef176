package io.github.lualock.spring;

import io.github.lualock.Hold;
import io.github.lualock.LockException;
import io.github.lualock.LockLostException;
import io.github.lualock.LockOptions;
import io.github.lualock.Locker;
import io.github.lualock.internal.Limits;
import java.time.Duration;
import java.util.Optional;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ClockProvider;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/** Implements ShedLock's locks with lualock. The job's name is the key, and lockAtMostFor is a fixed lease. */
public final class ShedLockProvider implements ExtensibleLockProvider {
    private static final Log LOG = LogFactory.getLog(ShedLockProvider.class);

    private final Locker locker;
    private final LockOptions options;

    /** The starter makes one. Make your own to wrap it, as in a {@code KeepAliveLockProvider}. The label may be empty. */
    public ShedLockProvider(Locker locker, String label) {
        this.locker = locker;
        options = LockOptions.defaults().withFixedLease().withLabel(label);
    }

    @Override
    public Optional<SimpleLock> lock(LockConfiguration job) {
        try {
            return locker.tryAcquire(job.getName(), options.withTtl(leaseOf(job))).map(hold -> new JobLock(job, hold));
        } catch (LockLostException e) {
            LOG.warn("a job is skipped: " + e.getMessage());
            return Optional.empty();
        }
    }

    /** ShedLock allows any lease above zero, so a shorter one than ours is raised to our minimum. */
    private static Duration leaseOf(LockConfiguration job) {
        return job.getLockAtMostFor().compareTo(Limits.MIN_LEASE) < 0 ? Limits.MIN_LEASE : job.getLockAtMostFor();
    }

    private static final class JobLock extends AbstractSimpleLock {
        private final Hold hold;

        JobLock(LockConfiguration job, Hold hold) {
            super(job);
            this.hold = hold;
        }

        @Override
        protected void doUnlock() {
            Duration rest = Duration.between(ClockProvider.now(), lockConfiguration.getLockAtLeastUntil());
            try {
                hold.releaseAfter(rest.isNegative() ? Duration.ZERO : rest);
            } catch (LockLostException ignored) {
                // The locker has logged it. ShedLock unlocks in a finally block, where an exception would hide the job's own.
            } catch (LockException e) {
                LOG.warn("a job's lock may be left to expire: " + e.getMessage());
            }
        }

        @Override
        protected Optional<SimpleLock> doExtend(LockConfiguration job) {
            try {
                hold.extend(leaseOf(job));
                return Optional.of(new JobLock(job, hold));
            } catch (LockLostException e) {
                // ShedLock treats this handle as used up, and will never unlock it. So we release it here.
                doUnlock();
                return Optional.empty();
            }
        }
    }
}
