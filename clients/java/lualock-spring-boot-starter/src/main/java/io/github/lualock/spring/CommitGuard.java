package io.github.lualock.spring;

import io.github.lualock.Hold;
import io.github.lualock.LockLostException;
import io.github.lualock.ThreadLock;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Lets one transaction commit only while Redis still has the holds that the transaction relies on. The thread that
 * began the transaction owns the guard.
 */
final class CommitGuard implements TransactionSynchronization {
    // The guards of the thread's open transactions, innermost first. We keep this list ourselves, because Spring shows
    // only the innermost transaction, and not the suspended ones.
    private static final ThreadLocal<Deque<CommitGuard>> OPEN = new ThreadLocal<>();
    // A JTA manager may end a transaction on another thread. That thread can close a hold, but only the owner can
    // unlock a ThreadLock. Such holds wait here until the owner calls catchUp.
    private static final Set<Hold> CLOSED_ELSEWHERE = ConcurrentHashMap.newKeySet();

    private final Thread owner = Thread.currentThread();
    private final Deque<CommitGuard> open;
    // These two are null if the transaction belongs to a manager that TransactionWatcher has not seen.
    private final Object manager;
    private final TransactionExecution transaction;

    private final Set<Hold> holds = new LinkedHashSet<>();
    // The @Locked calls that the thread was in when the transaction began.
    private final List<LockedCall> calls = new ArrayList<>();
    // The locks that were taken inside the transaction. The guard has locked each one a second time, so that it stays
    // locked after its method returns.
    private final Map<Hold, ThreadLock> kept = new LinkedHashMap<>();

    private CommitGuard(Object manager, TransactionExecution transaction) {
        this.manager = manager;
        this.transaction = transaction;
        if (OPEN.get() == null) {
            OPEN.set(new ConcurrentLinkedDeque<>());
        }
        open = OPEN.get();
    }

    private CommitGuard register() {
        TransactionSynchronizationManager.registerSynchronization(this);
        open.push(this);
        return this;
    }

    /** Guards a transaction that has just begun. It relies on the holds of all the calls that the thread is in. */
    static void begin(Object manager, TransactionExecution transaction) {
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            CommitGuard guard = new CommitGuard(manager, transaction).register();
            for (LockedCall call = LockedCall.current(); call != null; call = call.outer()) {
                guard.holds.add(call.hold());
                guard.calls.add(call);
            }
        }
    }

    /** Confirms the transaction's holds. It runs just before the commit, after every synchronization and listener. */
    static void confirm(TransactionExecution transaction) {
        for (CommitGuard guard : OPEN.get() == null ? List.<CommitGuard>of() : OPEN.get()) {
            if (guard.transaction == transaction) {
                guard.confirmHolds();
            }
        }
    }

    /**
     * Keeps the thread's lock until the transactions that its method can write in have completed: the innermost of each
     * manager. If the lock were released before their commits, the next holder would read stale rows.
     */
    static void keepIfInTransaction(ThreadLock lock) {
        if (!TransactionSynchronizationManager.isActualTransactionActive()
                || !TransactionSynchronizationManager.isSynchronizationActive()) {
            return;
        }
        if (TransactionSynchronizationManager.getSynchronizations().stream().noneMatch(CommitGuard.class::isInstance)) {
            new CommitGuard(null, null).register();
        }
        Set<Object> managers = new HashSet<>();
        for (CommitGuard guard : OPEN.get()) {
            // Skip a guard that already has the hold. Its transaction began inside a call that has the lock and will
            // outlast it, or the guard has kept the lock before.
            if (managers.add(guard.manager) && guard.holds.add(lock.hold())) {
                lock.lock();
                guard.kept.put(lock.hold(), lock);
            }
        }
    }

    /** Unlocks the lock if a transaction that had kept it has since ended on another thread. */
    static void catchUp(ThreadLock lock) {
        if (!CLOSED_ELSEWHERE.isEmpty() && lock.getHoldCount() > 0 && CLOSED_ELSEWHERE.remove(lock.hold())) {
            quietly(lock::unlock);
        }
    }

    @Override
    public void beforeCommit(boolean readOnly) {
        if (transaction == null) {
            confirmHolds();
        }
    }

    /**
     * Extends each hold now, because a hold learns that it was revoked only when it is extended. If this throws, Spring
     * rolls the transaction back.
     */
    private void confirmHolds() {
        holds.forEach(Hold::extend);
    }

    @Override
    public void afterCompletion(int status) {
        open.remove(this);
        if (Thread.currentThread() != owner) {
            CLOSED_ELSEWHERE.addAll(kept.keySet());
            kept.keySet().forEach(hold -> quietly(hold::close));
            return;
        }
        if (open.isEmpty()) {
            OPEN.remove();
        }
        if (status == STATUS_COMMITTED) {
            calls.forEach(LockedCall::noteCommit);
        }
        kept.values().forEach(lock -> quietly(lock::unlock));
    }

    private static void quietly(Runnable release) {
        try {
            release.run();
        } catch (LockLostException ignored) {
            // The transaction is over, so it is too late to throw. The locker has logged the loss.
        }
    }
}
