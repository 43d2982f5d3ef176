package io.github.lualock.internal.wire;

import io.github.lualock.internal.wire.Roster.Member;
import io.github.lualock.internal.wire.Survey.View;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/**
 * Knows which master the Sentinels name, from a recent survey of them all. A busy client starts the next survey early
 * enough that no request waits for it, and an idle client asks nothing.
 */
final class Sentinels {
    private static final Duration SURVEY_INTERVAL = Duration.ofMillis(200);
    private static final Duration MAX_SURVEY_AGE = Duration.ofMillis(500);
    // A survey waits for a majority, because the first answer may be stale. It waits at most this long after that
    // answer.
    private static final Duration MAJORITY_WAIT = Duration.ofMillis(200);
    // A survey waits this long for its first answer. If none comes, we are blind: we stay with the master that we know
    // for the second period, during which no request waits for a survey.
    private static final Duration FIRST_ANSWER_WAIT = Duration.ofSeconds(1);
    private static final Duration BLIND_PERIOD = Duration.ofSeconds(5);
    // The first survey waits longer. There is no master to stay with, and the library may still be loading its classes.
    private static final Duration FIRST_CONTACT_WAIT = Duration.ofSeconds(10);

    private final String service;
    private final Roster roster;

    // The monitor guards the rest.
    private View view;
    private boolean masterHasFailed;
    // When the latest survey that agreed with the view began.
    private long confirmedAt;
    private long trustedUntil = System.nanoTime();
    private long nextSurveyAt = System.nanoTime();
    private boolean blind;
    private boolean hasWarned;

    Sentinels(String service, Map<Address, Server> seeds, Function<Address, Server> peers) {
        this.service = service;
        roster = new Roster(service, seeds, peers);
    }

    /** Returns the master. It blocks if the Sentinels must be asked first. */
    synchronized Address master() {
        if (!isTrusted()) {
            Survey first = await(startSurvey());
            // It may take a second survey. The first may have found only connections that were closed while they were idle.
            // Or the process was paused during it, and its answers are old by now.
            Survey last = isTrusted() || !first.hasAnswer() && !first.isComplete() ? first : await(startSurvey());
            if (!isTrusted() && !last.hasAnswer()) {
                goBlind(last.failure());
            }
        }
        if (System.nanoTime() - nextSurveyAt >= 0) {
            startSurvey();
        }
        return view.master();
    }

    synchronized boolean lastNamed(Address address) {
        return view.master().equals(address);
    }

    synchronized void noteFailure(Address address) {
        masterHasFailed |= lastNamed(address);
    }

    void close() {
        roster.close();
    }

    private boolean isTrusted() {
        return view != null && trustedUntil - System.nanoTime() > 0;
    }

    private Survey startSurvey() {
        List<Member> members = roster.members();
        Survey survey = new Survey(members.size());
        nextSurveyAt = survey.startedAt() + SURVEY_INTERVAL.toNanos();
        for (Member member : members) {
            ask(member).whenComplete((answer, failure) -> record(survey, member, answer, failure));
        }
        return survey;
    }

    private CompletableFuture<View> ask(Member member) {
        // During a failover the first reply has the new epoch with the old address, so the address comes from the second.
        CompletableFuture<Long> epoch = member.send("SENTINEL", "MASTER", service).handle(Sentinels::epochIn);
        CompletableFuture<Address> master = member.send("SENTINEL", "GET-MASTER-ADDR-BY-NAME", service).thenApply(this::addressIn);
        return member.verify().thenCompose(verified -> master.thenCombine(epoch, View::new));
    }

    private Address addressIn(Object reply) {
        if (reply == null) {
            throw Fault.never("the Sentinel knows no master called " + service);
        }
        List<?> parts = Resp.list(reply);
        return new Address(Resp.text(parts.get(0)), Integer.parseInt(Resp.text(parts.get(1))));
    }

    /** A Sentinel that refuses the command counts as having epoch 0. */
    private static long epochIn(Object state, Throwable failure) {
        if (failure != null && Fault.of(failure).isTransient()) {
            throw Fault.of(failure);
        }
        return failure == null ? Long.parseLong(Resp.fields(state).getOrDefault("config-epoch", "0")) : 0;
    }

    /** An answer that comes after the wait for its survey has ended still counts. */
    private synchronized void record(Survey survey, Member member, View answer, Throwable failure) {
        if (failure == null) {
            survey.add(answer);
        } else {
            survey.add(Fault.of(failure));
            roster.noteFailure(member);
        }
        if (survey.hasAnswer()) {
            consider(survey);
        } else if (blind && survey.isComplete()) {
            // The Sentinels are all still down. Extend the blind period, so that no request waits to find that out.
            trustedUntil = System.nanoTime() + BLIND_PERIOD.toNanos();
        }
        notifyAll();
        // Learn peers only from a Sentinel that names our master. Any other may belong to another deployment.
        if (failure == null && lastNamed(answer.master())) {
            roster.interview(member);
        }
    }

    private void consider(Survey survey) {
        View best = survey.best();
        boolean isNewer = view == null || survey.startedAt() - confirmedAt >= 0;
        if (view == null || best.epoch() > view.epoch() || isNewer && survey.overrules(view, masterHasFailed)) {
            masterHasFailed &= best.equals(view);
            view = best;
            if (isNewer) {
                confirmedAt = survey.startedAt();
            }
        }
        if (isSettled(survey)) {
            trustUntil(survey.startedAt() + MAX_SURVEY_AGE.toNanos());
        }
    }

    private boolean isSettled(Survey survey) {
        return survey.isComplete() || survey.hasMajorityFor(view);
    }

    private Survey await(Survey survey) {
        BooleanSupplier heard = () -> survey.hasAnswer() || survey.isComplete();
        waitUntil(heard, view == null ? FIRST_CONTACT_WAIT : FIRST_ANSWER_WAIT);
        // If the process was paused, the first wait can end with answers still unread. The second lets us read them.
        waitUntil(heard, MAJORITY_WAIT);
        if (survey.hasAnswer()) {
            waitUntil(() -> isSettled(survey), MAJORITY_WAIT);
            trustUntil(survey.startedAt() + MAX_SURVEY_AGE.toNanos());
        }
        return survey;
    }

    private void goBlind(Fault why) {
        if (view == null) {
            throw why;
        }
        trustedUntil = System.nanoTime() + BLIND_PERIOD.toNanos();
        blind = true;
        if (!hasWarned) {
            // The user's logger may block, and this thread sends the renewals.
            Threads.named("warning").newThread(() -> System.getLogger("io.github.lualock")
                    .log(System.Logger.Level.WARNING, "no Sentinel answers, so a failover would go unnoticed", why)).start();
        }
        hasWarned = true;
    }

    private void trustUntil(long time) {
        // A blind period ends with the first answer, or a failover just after it would go unnoticed for seconds.
        if (blind || time - trustedUntil > 0) {
            trustedUntil = time;
        }
        blind = false;
    }

    private void waitUntil(BooleanSupplier condition, Duration limit) {
        long end = System.nanoTime() + limit.toNanos();
        try {
            while (!condition.getAsBoolean() && end - System.nanoTime() > 0) {
                TimeUnit.NANOSECONDS.timedWait(this, end - System.nanoTime());
            }
        } catch (InterruptedException e) {
            throw Fault.notSent(e);
        }
    }
}
