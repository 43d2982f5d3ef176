package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.LockLostException;
import io.github.lualock.spring.CurrentLock;
import io.github.lualock.spring.Locked;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

class TransactionTest {
    private static final String KEY = "account:1";
    private static final Runnable NOTHING = () -> { };

    private final ConfigurableApplicationContext app = Apps.start(Bank.class);
    // This one has put its transactions ahead of nearly all other advice.
    private final ConfigurableApplicationContext other = Apps.start(Bank.class, EarlyTransactions.class);
    private final Bank bank = app.getBean(Bank.class);
    private final TransactionTemplate transaction = app.getBean(TransactionTemplate.class);
    private final JdbcTemplate sql = app.getBean(JdbcTemplate.class);
    private StringRedisTemplate redis;

    @EnableTransactionManagement(order = Ordered.HIGHEST_PRECEDENCE + 10, proxyTargetClass = true)
    static class EarlyTransactions {
    }

    static class Bank {
        private final JdbcTemplate sql;

        Bank(JdbcTemplate sql) {
            this.sql = sql;
        }

        /** It reads and then writes, so the database alone would lose updates. */
        @Locked("'account:' + #id")
        @Transactional
        void deposit(int id, Runnable meanwhile) {
            int balance = sql.queryForObject("select balance from account where id = ?", Integer.class, id);
            sql.update("update account set balance = ? where id = ?", balance + 1, id);
            meanwhile.run();
        }

        @Locked("'account:' + #id")
        void locked(int id, Runnable body) {
            body.run();
        }

        @Locked("'account:1'")
        @Transactional(propagation = Propagation.NOT_SUPPORTED)
        void outside(Runnable body) {
            body.run();
        }

        @Transactional(propagation = Propagation.REQUIRES_NEW)
        void apart(Runnable body) {
            body.run();
        }
    }

    @BeforeEach
    void openAnAccount() {
        redis = Apps.emptyRedis(app);
        sql.execute("drop table if exists account; create table account (id int primary key, balance int)");
        sql.execute("insert into account values (1, 0)");
    }

    @AfterEach
    void noKeyIsLeft() {
        assertThat(redis.keys("*")).isEmpty();
    }

    @AfterAll
    void stop() {
        other.close();
        app.close();
    }

    private int balance() {
        return sql.queryForObject("select balance from account", Integer.class);
    }

    private void revoke() {
        assertThat(redis.delete(KEY)).isTrue();
    }

    private static void beforeCommit(Runnable step) {
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void beforeCommit(boolean readOnly) {
                step.run();
            }
        });
    }

    /** Returns a template on a second database, whose manager is no bean. */
    private static TransactionTemplate onAnotherDatabase() {
        return new TransactionTemplate(new DataSourceTransactionManager(new DriverManagerDataSource("jdbc:h2:mem:other")));
    }

    private static void afterCommit(Runnable step) {
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void afterCommit() {
                step.run();
            }
        });
    }

    @Test
    void sixteenThreadsOnTwoContextsKeepAnExactBalance() {
        List<CompletableFuture<Object>> threads = IntStream.range(0, 16).mapToObj(i -> inThread(() -> {
            ConfigurableApplicationContext mine = i % 2 == 0 ? app : other;
            Bank myBank = mine.getBean(Bank.class);
            for (int turn = 0; turn < 10; turn++) {
                myBank.deposit(1, Thread::yield);
                mine.getBean(TransactionTemplate.class).executeWithoutResult(open -> {
                    myBank.deposit(1, NOTHING);
                    // Whoever got the lock now would read a balance that is about to change.
                    redis.hasKey(KEY);
                });
            }
            return null;
        })).toList();
        threads.forEach(CompletableFuture::join);
        assertThat(balance()).isEqualTo(16 * 20);
    }

    @Test
    void theLockIsTakenBeforeTheTransactionBeginsAndReleasedAfterItsCommit() {
        for (ConfigurableApplicationContext each : List.of(app, other)) {
            List<Boolean> locked = new ArrayList<>();
            TransactionExecutionListener listener = new TransactionExecutionListener() {
                @Override
                public void beforeBegin(TransactionExecution execution) {
                    locked.add(redis.hasKey(KEY));
                }

                @Override
                public void afterCommit(TransactionExecution execution, Throwable failure) {
                    locked.add(redis.hasKey(KEY));
                }
            };
            ConfigurableTransactionManager manager = each.getBean(ConfigurableTransactionManager.class);
            manager.addListener(listener);
            each.getBean(Bank.class).deposit(1, NOTHING);
            manager.getTransactionExecutionListeners().remove(listener);
            assertThat(locked).containsExactly(true, true);
        }
    }

    @Test
    void inAnOpenTransactionTheLockIsKeptAndEnteredAgainUntilThatCompletes() {
        for (boolean commits : List.of(true, false)) {
            List<String> tokens = new ArrayList<>();
            transaction.executeWithoutResult(open -> {
                bank.deposit(1, () -> tokens.add(CurrentLock.hold().token()));
                bank.apart(() -> bank.locked(1, () -> tokens.add(CurrentLock.hold().token())));
                bank.deposit(1, () -> tokens.add(CurrentLock.hold().token()));
                assertThat(tokens).hasSize(3).containsOnly(redis.opsForValue().get(KEY));
                afterCommit(() -> assertThat(redis.hasKey(KEY)).isTrue());
                if (!commits) {
                    open.setRollbackOnly();
                }
            });
            assertThat(redis.hasKey(KEY)).isFalse();
        }
        assertThat(balance()).isEqualTo(2);
    }

    @Test
    void aRevocationRollsBackTheMethodsOwnTransaction() {
        assertThatThrownBy(() -> bank.deposit(1, this::revoke)).isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> other.getBean(Bank.class).deposit(1, this::revoke)).isInstanceOf(LockLostException.class);
        assertThat(balance()).isZero();
    }

    @Test
    void aRevocationRollsBackATransactionThatWasOpen() {
        assertThatThrownBy(() -> transaction.executeWithoutResult(open -> bank.deposit(1, this::revoke)))
                .isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> transaction.executeWithoutResult(open -> {
            bank.deposit(1, NOTHING);
            revoke();
        })).isInstanceOf(LockLostException.class);
        assertThat(balance()).isZero();

        bank.deposit(1, NOTHING);
        assertThat(balance()).isOne();
    }

    @Test
    void aRevocationRollsBackATransactionThatBeganDeeperInTheMethod() {
        Runnable write = () -> {
            sql.update("update account set balance = 1");
            revoke();
        };
        assertThatThrownBy(() -> bank.locked(1, () -> transaction.executeWithoutResult(open -> write.run())))
                .isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> bank.locked(1, () -> bank.locked(2, () -> bank.apart(write)))).isInstanceOf(LockLostException.class);
        assertThat(balance()).isZero();
    }

    @Test
    void aLossAfterTheCommitIsLoggedAndTheCallSucceeds() {
        List<String> log = new CopyOnWriteArrayList<>();
        Logger logger = Logger.getLogger("io.github.lualock");
        Handler handler = new StreamHandler() {
            @Override
            public synchronized void publish(LogRecord entry) {
                log.add(entry.getMessage());
            }
        };
        logger.addHandler(handler);
        bank.deposit(1, () -> afterCommit(this::revoke));
        transaction.executeWithoutResult(open -> bank.deposit(1, () -> afterCommit(this::revoke)));
        assertThat(balance()).isEqualTo(2);
        eventually(() -> log.stream().filter("lock \"account:1\" was lost: it was gone when it was released"::equals).count() == 2);
        logger.removeHandler(handler);
    }

    @Test
    void aMethodThatGoesOnAfterACommitStillReportsALoss() {
        Runnable body = () -> {
            bank.deposit(1, NOTHING);
            revoke();
        };
        assertThatThrownBy(() -> bank.locked(1, body)).isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> bank.outside(body)).isInstanceOf(LockLostException.class);
    }

    @Test
    void aRevocationDuringTheLastStepsBeforeTheCommitRollsBack() {
        assertThatThrownBy(() -> bank.deposit(1, () -> beforeCommit(this::revoke))).isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> transaction.executeWithoutResult(open -> beforeCommit(() -> bank.deposit(1, this::revoke))))
                .isInstanceOf(LockLostException.class);
        assertThat(balance()).isZero();
    }

    @Test
    void aTransactionOnAnotherDatabaseDoesNotEndTheLockOfTheOneAroundIt() {
        transaction.executeWithoutResult(outer -> {
            onAnotherDatabase().executeWithoutResult(inner -> bank.deposit(1, NOTHING));
            assertThat(redis.hasKey(KEY)).isTrue();
        });
    }

    @Test
    void anOpenTransactionOfAManagerThatIsNoBeanIsGuardedToo() {
        assertThatThrownBy(() -> onAnotherDatabase().executeWithoutResult(open -> {
            bank.locked(1, NOTHING);
            revoke();
        })).isInstanceOf(LockLostException.class);
    }

    @Test
    void aTransactionThatEndsOnAnotherThreadFreesItsLockForTheFirst() {
        TransactionSynchronizationManager.initSynchronization();
        TransactionSynchronizationManager.setActualTransactionActive(true);
        bank.locked(1, NOTHING);
        List<TransactionSynchronization> waiting = TransactionSynchronizationManager.getSynchronizations();
        TransactionSynchronizationManager.clear();
        CompletableFuture.runAsync(() -> waiting.forEach(each -> each.afterCompletion(TransactionSynchronization.STATUS_ROLLED_BACK)))
                .join();
        assertThat(redis.hasKey(KEY)).isFalse();
        bank.deposit(1, NOTHING);
    }

    @Test
    void aLockThatIsTakenAfterACommitIsReleased() {
        List<Boolean> locked = new ArrayList<>();
        transaction.executeWithoutResult(open -> afterCommit(() -> bank.locked(1, () -> locked.add(redis.hasKey(KEY)))));
        assertThat(locked).containsExactly(true);
    }
}
