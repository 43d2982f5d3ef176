package io.github.lualock.spring;

import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;

/**
 * Listens for the transactions of all the application's managers. So every transaction that begins under a lock is
 * guarded, whether the method itself is transactional, calls one that is, or uses a TransactionTemplate.
 */
final class TransactionWatcher implements BeanPostProcessor, PriorityOrdered {
    private record Listener(Object manager) implements TransactionExecutionListener {
        @Override
        public void afterBegin(TransactionExecution transaction, Throwable failure) {
            // A savepoint is part of the transaction around it.
            if (failure == null && transaction.isNewTransaction()) {
                CommitGuard.begin(manager, transaction);
            }
        }

        @Override
        public void beforeCommit(TransactionExecution transaction) {
            CommitGuard.confirm(transaction);
        }
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof ConfigurableTransactionManager manager) {
            // The present collection may be one that cannot be changed.
            List<TransactionExecutionListener> listeners = new ArrayList<>(manager.getTransactionExecutionListeners());
            listeners.add(new Listener(manager));
            manager.setTransactionExecutionListeners(listeners);
        }
        return bean;
    }

    /** Runs first. Otherwise it would miss a manager that Spring makes as a dependency of another post-processor. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }
}
