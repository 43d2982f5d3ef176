package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/** 32 waiters in 8 clients take one name, hold it for 1 ms and pause for 1 ms. */
final class Hot extends Workload {
    private static final int CLIENTS = 8;
    private static final int WAITERS = 32;
    private static final long UNMEASURED = 300 * MILLISECOND;
    private static final long MEASURED = 1500 * MILLISECOND;

    private final List<Client> clients;
    // All the clients count here, so a library's in-process lock cannot hide an overlap between two of them.
    private final AtomicInteger inside = new AtomicInteger();

    /** What one waiter got in a round. Its waits are in nanoseconds. */
    private record Tally(double turns, List<Long> waits) {
    }

    Hot(IntFunction<Client> connect) {
        super(WAITERS);
        clients = Stream.generate(() -> connect.apply(WAITERS / CLIENTS)).limit(CLIENTS).toList();
    }

    @Override
    Map<String, Double> round() throws InterruptedException, ExecutionException {
        long start = System.nanoTime() + UNMEASURED;
        List<Tally> tallies = inParallel(index -> contend(clients.get(index % CLIENTS), start));
        double total = tallies.stream().mapToDouble(Tally::turns).sum();
        double squares = tallies.stream().mapToDouble(tally -> tally.turns() * tally.turns()).sum();
        List<Long> waits = tallies.stream().flatMap(tally -> tally.waits().stream()).sorted().toList();
        return Map.of(
                "acquisitions/s", total * SECOND / MEASURED,
                "p99 wait, ms", (double) waits.get((int) Math.round(0.99 * (waits.size() - 1))) / MILLISECOND,
                "Jain fairness", total == 0 ? 0 : total * total / (WAITERS * squares));
    }

    private Tally contend(Client client, long start) throws InterruptedException {
        int turns = 0;
        List<Long> waits = new ArrayList<>();
        for (long asked = System.nanoTime() - start; asked < MEASURED; asked = System.nanoTime() - start) {
            Runnable release = client.acquire("hot");
            long got = System.nanoTime() - start;
            if (got > 0) {
                // A wait that is unfinished at the end counts for as long as it had lasted.
                waits.add(Math.min(got, MEASURED) - asked);
                turns += got <= MEASURED ? 1 : 0;
            }
            hold();
            release.run();
            Thread.sleep(1);
        }
        return new Tally(turns, waits);
    }

    private void hold() throws InterruptedException {
        if (inside.incrementAndGet() != 1) {
            throw new IllegalStateException("two held the lock at once");
        }
        Thread.sleep(1);
        inside.decrementAndGet();
    }
}
