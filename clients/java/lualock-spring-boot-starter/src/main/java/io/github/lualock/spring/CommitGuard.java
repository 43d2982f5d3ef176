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

/** Lets one transaction commit only while Redis has the holds that it relies on. The transaction's thread owns it. */
final class CommitGuard implements TransactionSynchronization {
    // The guards of the thread's transactions, innermost first. Spring shows only the innermost, and not the suspended ones.
    private static final ThreadLocal<Deque<CommitGuard>> OPEN = new ThreadLocal<>();
    // A JTA manager may end a transaction on another thread, which can close a hold but cannot unlock for its owner.
    private static final Set<Hold> CLOSED_ELSEWHERE = ConcurrentHashMap.newKeySet();

    private final Thread owner = Thread.currentThread();
    private final Deque<CommitGuard> open;
    // These two are null if the transaction is of a manager that we do not watch.
    private final Object manager;
    private final TransactionExecution transaction;

    private final Set<Hold> holds = new LinkedHashSet<>();
    // The calls that the transaction began in.
    private final List<LockedCall> calls = new ArrayList<>();
    // The locks that were taken inside it. The guard has locked each once more, so they outlast their methods.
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

    /** Is called when a manager has begun a transaction. That relies on the locks of the calls that the thread is in. */
    static void begin(Object manager, TransactionExecution transaction) {
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            CommitGuard guard = new CommitGuard(manager, transaction).register();
            for (LockedCall call = LockedCall.current(); call != null; call = call.outer()) {
                guard.holds.add(call.hold());
                guard.calls.add(call);
            }
        }
    }

    /** Is called as the last step before a manager commits, after every synchronization and listener has done its work. */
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
            // A guard that has the hold already is inside a call that outlasts it, or has kept the lock before.
            if (managers.add(guard.manager) && guard.holds.add(lock.hold())) {
                lock.lock();
                guard.kept.put(lock.hold(), lock);
            }
        }
    }

    /** Does the unlock that a transaction which ended on another thread has left to this one. */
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

    /** A hold learns of a revocation only from its next renewal, so this renews now. If that throws, Spring rolls back. */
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
