package io.github.lualock.internal;

import io.github.lualock.LockException;
import io.github.lualock.internal.Answer.Grant;
import io.github.lualock.internal.Answer.Outage;
import io.github.lualock.internal.Answer.Refusal;
import io.github.lualock.internal.wire.Fault;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * Asks for the lock until it is granted or the caller's time is up. The caller's thread owns it. It has at most one
 * request in flight. A hand-off message only makes it ask again: the hold always starts on a reply.
 */
final class Wait {
    // How long a caller that gives up waits for its claim to be withdrawn, in milliseconds. After that, it goes on in
    // the background.
    private static final long WITHDRAW_WAIT = 500;

    private final Session session;
    private final Subscriber subscriber;
    private final Claim claim;
    private final Terms terms;
    private final boolean interruptible;
    // What a hand-off to our place publishes.
    private final String message;
    private final Deadline commandTimeout = Deadline.in(Deadline.CALL_TIMEOUT);
    private final Deadline giveUpAt;

    // It is null for a try, which takes no place.
    private Lines.Ticket ticket;
    // What we met last, which decides the exception if time runs out.
    private Answer obstacle;
    private boolean wasRefused;
    private boolean queued;
    private boolean grantedLate;

    Wait(Session session, Claim claim, boolean interruptible) {
        this.session = session;
        this.claim = claim;
        this.interruptible = interruptible;
        subscriber = session.subscriber();
        terms = claim.terms();
        message = Tokens.uuidOf(claim.token());
        giveUpAt = terms.isTry() ? commandTimeout : Deadline.in(terms.maxWait());
    }

    /** Returns the grant. If it throws, it has released whatever it may have won. */
    Grant run() throws InterruptedException {
        Grant grant = null;
        ticket = terms.isTry() ? null : session.lines().join(terms.name());
        try {
            if (ticket != null && !ticket.turn().isDone()) {
                awaitTurn();
            }
            grant = askUntilGranted();
            return grant;
        } finally {
            subscriber.forget(message);
            CompletableFuture<?> release = grant == null ? claim.release(null, null).result() : null;
            if (ticket != null) {
                ticket.leave();
            }
            // If the release fails too, the place or the lease expires. The caller gets the first exception, which
            // matters more.
            if (release != null) {
                Deadline.in(WITHDRAW_WAIT).awaitUninterruptibly(release);
            }
        }
    }

    /**
     * Waits until we are at the front of the line. If time runs out first, we report what the waiters at the front have
     * met, since we would have met the same.
     */
    private void awaitTurn() throws InterruptedException {
        boolean ourTurn;
        do {
            ourTurn = (giveUpAt.hasPassed() ? deadline() : giveUpAt).await(ticket.turn(), interruptible);
            obstacle = ticket.lastAnswer();
            wasRefused |= obstacle instanceof Refusal;
        } while (!ourTurn && !deadline().hasPassed());
        if (deadline().hasPassed()) {
            throw timeIsUp();
        }
    }

    private Grant askUntilGranted() throws InterruptedException {
        // Our own message woke us, so the lock is probably ours, and the next request is urgent.
        boolean handedOff = false;
        // We had a place and a channel, so a hand-off should have come with a message.
        boolean expectedMessage = false;
        while (true) {
            CompletableFuture<Boolean> hint = subscriber.nextHint(message);
            String channel = terms.isTry() ? "" : subscriber.channel();
            Answer answer = ask(channel, handedOff);

            if (answer instanceof Grant grant) {
                if (grant.had() && expectedMessage && !hint.isDone()) {
                    subscriber.missed();
                }
                if (cameInTime(grant)) {
                    return grant;
                }
                expectedMessage = false;
            } else if (!(answer instanceof Refusal refusal && refusal.unfinished())) {
                note(answer);
                handedOff = Deadline.in(pauseAfter(answer)).orSooner(deadline()).await(hint, interruptible) && hint.join();
                expectedMessage = !hint.isDone() && answer instanceof Refusal && queued && !channel.isEmpty();
            }
            if (deadline().hasPassed()) {
                throw timeIsUp();
            }
        }
    }

    private Answer ask(String channel, boolean urgent) throws InterruptedException {
        // We have already registered for our message. So a locker that closes after this check still wakes us.
        if (session.isClosing()) {
            throw Failures.closed();
        }
        CompletableFuture<Answer> answer = claim.acquire(channel, message, urgent);
        if (!deadline().await(answer, interruptible)) {
            throw timeIsUp();
        }
        try {
            return answer.join();
        } catch (CompletionException e) {
            Fault fault = Fault.of(e);
            // If Redis has never answered this locker, the address is probably wrong, and a long wait would hide that.
            if (!fault.isTransient() || commandTimeout.hasPassed() && !session.hasReachedRedis()) {
                throw Failures.of("acquire", terms.name(), fault);
            }
            return new Outage(fault);
        }
    }

    /**
     * Returns when to give up. A short wait must not fail on a free lock that a try would get. So until it has met a
     * holder, a wait has at least as long as a try.
     */
    private Deadline deadline() {
        return wasRefused ? giveUpAt : giveUpAt.orLater(commandTimeout);
    }

    private boolean cameInTime(Grant grant) {
        if (!HoldState.trustedUntil(grant.sentAt(), terms.firstLease(), terms.firstLease()).hasPassed()) {
            return true;
        }
        // One late grant may come from a short stall, so we ask again. To go on for ever would keep the lock from
        // everyone.
        if (grantedLate) {
            throw Failures.lost(terms.name(), "Redis takes longer to answer than its ttl", null);
        }
        grantedLate = true;
        return false;
    }

    private void note(Answer answer) {
        obstacle = answer;
        if (answer instanceof Refusal refusal) {
            if (terms.isTry()) {
                throw timeIsUp();
            }
            wasRefused = true;
            grantedLate = false;
            queued = refusal.queued();
        }
        if (ticket != null) {
            ticket.setLastAnswer(answer);
        }
    }

    /** Returns how long to wait for a message, and subscribes if one may come. */
    private long pauseAfter(Answer answer) {
        if (!(answer instanceof Refusal refusal)) {
            return Math.min(Pauses.poll(subscriber.waiters()), queued ? Pauses.longestWithPlace(terms.firstLease()) : Terms.FOREVER);
        }
        if (!queued) {
            session.warnOnce("cannot use a lock's queue, so its waiters poll in no order", terms.name().toString());
        }
        boolean expectsMessage = queued && subscriber.listen(terms.name());
        return Pauses.after(refusal, terms.firstLease(), expectsMessage, subscriber.waiters(), ticket.askers());
    }

    private LockException timeIsUp() {
        if (obstacle instanceof Refusal refusal) {
            return Failures.held(terms, refusal);
        }
        return Failures.of("acquire", terms.name(), obstacle instanceof Outage outage ? outage.fault() : null);
    }
}
