package io.github.lualock.internal.wire;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** One round of asking every Sentinel for the master. The monitor of {@link Sentinels} guards it. */
final class Survey {
    /** Which master one Sentinel names. */
    record View(Address master, long epoch) {
    }

    private final long startedAt = System.nanoTime();
    private final int asked;
    private final List<View> views = new ArrayList<>();
    private final List<Fault> faults = new ArrayList<>();

    Survey(int asked) {
        this.asked = asked;
    }

    void add(View view) {
        views.add(view);
    }

    void add(Fault fault) {
        faults.add(fault);
    }

    long startedAt() {
        return startedAt;
    }

    boolean hasAnswer() {
        return !views.isEmpty();
    }

    boolean isComplete() {
        return views.size() + faults.size() == asked;
    }

    boolean hasMajorityFor(View view) {
        return votesFor(view) > asked / 2;
    }

    /** Returns the view with the highest epoch, and among equal epochs the one of the most Sentinels. */
    View best() {
        return views.stream().max(Comparator.comparingLong(View::epoch).thenComparingLong(this::votesFor)).orElseThrow();
    }

    /** Tells whether the best view of this survey overrules one from an earlier survey, whose epoch is not lower. */
    boolean overrules(View current, boolean currentHasFailed) {
        View best = best();
        if (best.epoch() == current.epoch()) {
            // Some services have no epochs, so a majority of the live Sentinels decides.
            return votesFor(best) > (asked - faults.size()) / 2;
        }
        // A lower epoch nearly always means a stale view. But Sentinels that were set up afresh count from 0 again. So
        // we believe it if all agree, or if a majority name another master and ours has failed.
        return votesFor(best) == asked || hasMajorityFor(best) && currentHasFailed && !best.master().equals(current.master());
    }

    /** Returns why no Sentinel has answered. It is worth another try unless every one has refused for good. */
    Fault failure() {
        return faults.stream().filter(Fault::isTransient).findFirst()
                .orElseGet(() -> isComplete() ? faults.get(0) : Fault.notNow("no Sentinel answers"));
    }

    private long votesFor(View view) {
        return views.stream().filter(other -> other.master().equals(view.master())).count();
    }
}
