package io.github.lualock.spring;

import io.github.lualock.Hold;
import io.github.lualock.LockLostException;
import io.github.lualock.ThreadLock;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Lets one transaction commit only while Redis has the holds that it relies on. The transaction's thread owns it. */
final class CommitGuard implements TransactionSynchronization {
    private final Thread owner = Thread.currentThread();
    private final Set<Hold> holds = new LinkedHashSet<>();
    // The calls that the transaction began in.
    private final List<LockedCall> calls = new ArrayList<>();
    // The locks that were taken inside it. The guard has one entry of each, so they outlast their methods.
    private final Map<Hold, ThreadLock> kept = new LinkedHashMap<>();

    private CommitGuard() {
    }

    /** Is called when a transaction has begun, perhaps inside annotated methods. */
    static void guardNewTransaction() {
        if (LockedCall.current() != null && TransactionSynchronizationManager.isSynchronizationActive()) {
            CommitGuard guard = ofThisTransaction();
            for (LockedCall call = LockedCall.current(); call != null; call = call.outer()) {
                guard.holds.add(call.hold());
                guard.calls.add(call);
            }
        }
    }

    /** If the lock were released before the transaction's commit, the next holder would read stale rows. */
    static void keepIfInTransaction(ThreadLock lock) {
        if (TransactionSynchronizationManager.isActualTransactionActive() && TransactionSynchronizationManager.isSynchronizationActive()) {
            CommitGuard guard = ofThisTransaction();
            // A guard that has the hold already is inside a call that outlasts it, or has kept the lock before.
            if (guard.holds.add(lock.hold())) {
                lock.lock();
                guard.kept.put(lock.hold(), lock);
            }
        }
    }

    private static CommitGuard ofThisTransaction() {
        for (TransactionSynchronization each : TransactionSynchronizationManager.getSynchronizations()) {
            if (each instanceof CommitGuard guard) {
                return guard;
            }
        }
        CommitGuard guard = new CommitGuard();
        TransactionSynchronizationManager.registerSynchronization(guard);
        return guard;
    }

    /** A hold learns of a revocation only from its next renewal, so this renews now. If that throws, Spring rolls back. */
    @Override
    public void beforeCommit(boolean readOnly) {
        holds.forEach(Hold::extend);
    }

    @Override
    public void afterCompletion(int status) {
        calls.forEach(call -> call.noteCompletion(status == STATUS_COMMITTED));
        kept.forEach((hold, lock) -> {
            try {
                // A JTA manager may end a transaction on another thread, which does not own the lock.
                if (Thread.currentThread() == owner) {
                    lock.unlock();
                } else {
                    hold.close();
                }
            } catch (LockLostException ignored) {
                // It is too late to throw, and the locker has logged the loss.
            }
        });
    }
}
