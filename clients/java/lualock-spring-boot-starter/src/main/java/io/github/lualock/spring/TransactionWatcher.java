package io.github.lualock.spring;

import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;

/**
 * Hears of each transaction that the application's managers begin. So one that begins under a lock is guarded, whether the
 * method itself is transactional, calls one that is, or uses a TransactionTemplate.
 */
final class TransactionWatcher implements BeanPostProcessor, PriorityOrdered {
    // If this were a bean, Boot would add it to its own managers a second time.
    private final TransactionExecutionListener listener = new TransactionExecutionListener() {
        @Override
        public void afterBegin(TransactionExecution transaction, Throwable failure) {
            if (failure == null) {
                CommitGuard.guardNewTransaction();
            }
        }
    };

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof ConfigurableTransactionManager manager) {
            // The present collection may be one that cannot be changed.
            List<TransactionExecutionListener> listeners = new ArrayList<>(manager.getTransactionExecutionListeners());
            listeners.add(listener);
            manager.setTransactionExecutionListeners(listeners);
        }
        return bean;
    }

    /** A post-processor does not see the beans that are made for those before it. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }
}
