package io.github.lualock.internal;

import io.github.lualock.LockState;
import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Request;
import io.github.lualock.internal.wire.Resp;
import io.github.lualock.internal.wire.Router;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The connections, threads and holds of a locker, from its first use until it closes. */
final class Session {
    private static final System.Logger LOG = System.getLogger("io.github.lualock");
    private static final long SWEEP_INTERVAL = 500;
    private static final long FIRST_DIAL_TIMEOUT = 10_000;

    private final Router router;
    private final Supplier<Observer> observer;
    private final Subscriber subscriber;
    private final Lines lines = new Lines();
    private final Activity activity = new Activity();
    private final Set<HoldState> holds = ConcurrentHashMap.newKeySet();
    private final Set<String> warnings = ConcurrentHashMap.newKeySet();
    private final Background background = new Background();
    private final CompletableFuture<Void> firstDial = new CompletableFuture<>();
    private volatile boolean hasReachedRedis;
    private volatile boolean closing;

    Session(Router router, Supplier<Observer> observer) {
        this.router = router;
        this.observer = observer;
        subscriber = new Subscriber(router, this::warnOnce);
        background.schedule(this::sweep, SWEEP_INTERVAL);
    }

    /**
     * Checks every hold against both clocks. A hold's own timer counts on the monotonic clock only, so it fires late
     * after the host was suspended.
     */
    private void sweep() {
        // Schedule the next sweep first, so that an exception in this one does not stop the sweeps.
        background.schedule(this::sweep, SWEEP_INTERVAL);
        holds.forEach(HoldState::poll);
        subscriber.hangUpIfIdle();
    }

    RedisHold acquire(Terms terms, boolean interruptible) throws InterruptedException {
        activity.begin();
        try {
            Deadline.in(FIRST_DIAL_TIMEOUT).await(firstDial(terms.name()), interruptible);
            Claim claim = new Claim(this, terms);
            Answer.Grant grant = new Wait(this, claim, interruptible).run();
            HoldState hold = new HoldState(this, claim, grant.sentAt());
            activity.begin();
            holds.add(hold);
            // close sets closing and then reads the holds, and we add the hold and then read closing. So at least one
            // of us sees the other, and no hold is left behind.
            if (closing) {
                hold.giveBack();
                throw Failures.closed();
            }
            hold.schedule();
            return new RedisHold(this, claim, hold, grant.fence());
        } finally {
            activity.end();
        }
    }

    LockState inspect(Name name) {
        Deadline.in(FIRST_DIAL_TIMEOUT).awaitUninterruptibly(firstDial(name));
        return Snapshot.take(this, name);
    }

    /**
     * Completes when the first attempt to connect has ended, whether or not it succeeded. The Redis library loads its
     * classes during that attempt, which takes seconds in a busy container. So a call's timeout starts only after it.
     */
    private CompletableFuture<Void> firstDial(Name name) {
        if (!firstDial.isDone()) {
            // This request makes the link connect. It is then dropped unsent, because its arguments are null.
            Request nothing = new Request(Scripts.INSPECT, Resp.words(name.key()), true, () -> null);
            nothing.reply().whenComplete((reply, failure) -> firstDial.complete(null));
            router.send(nothing);
        }
        return firstDial;
    }

    /** Is called once for each hold, when it ends. */
    void remove(HoldState hold) {
        holds.remove(hold);
        activity.end();
    }

    /** See {@link io.github.lualock.Locker#close()}. */
    void close(Duration grace) {
        closing = true;
        subscriber.close();
        activity.awaitIdle(Deadline.in(Terms.millis(grace)));

        List<HoldState> orphans = List.copyOf(holds).stream().filter(HoldState::abort).toList();
        // The callbacks come first, so that they can stop the work before the next holder starts.
        activity.awaitIdle(Deadline.in(Deadline.CALL_TIMEOUT));
        orphans.forEach(HoldState::release);
        activity.awaitIdle(Deadline.in(orphans.isEmpty() ? 0 : Deadline.CALL_TIMEOUT));

        router.close();
        // A retry that is already scheduled still runs. It finds the router closed, and so fails its caller.
        background.stopTimer();
    }

    /** Makes a closing locker wait for the future. */
    void keepOpenFor(CompletableFuture<?> future) {
        activity.begin();
        future.whenComplete((value, failure) -> activity.end());
    }

    void send(Request request) {
        if (!hasReachedRedis) {
            request.reply().whenComplete((reply, failure) -> {
                if (failure == null || Fault.of(failure).isReply()) {
                    hasReachedRedis = true;
                }
            });
        }
        router.send(request);
    }

    void callBack(Runnable task) {
        activity.begin();
        background.callBack(() -> {
            try {
                task.run();
            } catch (RuntimeException e) {
                LOG.log(System.Logger.Level.WARNING, "a callback for a lost lock has failed", e);
            } finally {
                activity.end();
            }
        });
    }

    void warn(String message) {
        callBack(() -> LOG.log(System.Logger.Level.WARNING, message));
    }

    void warnOnce(String message, String detail) {
        if (warnings.add(message)) {
            warn(message + ": " + detail);
        }
    }

    boolean hasReachedRedis() {
        return hasReachedRedis;
    }

    boolean isClosing() {
        return closing;
    }

    int holds() {
        return holds.size();
    }

    Observer observer() {
        return observer.get();
    }

    Background background() {
        return background;
    }

    Subscriber subscriber() {
        return subscriber;
    }

    Lines lines() {
        return lines;
    }
}
