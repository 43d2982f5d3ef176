package bench;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.function.IntFunction;

/** Each caller takes and releases a name of its own. They share one client. */
final class Cycles extends Workload {
    private static final long UNMEASURED = 100 * MILLISECOND;
    private static final long MEASURED = 400 * MILLISECOND;

    private final Client client;

    Cycles(IntFunction<Client> connect, int callers) {
        super(callers);
        client = connect.apply(callers);
    }

    @Override
    Map<String, Double> round() throws InterruptedException, ExecutionException {
        long start = System.nanoTime() + UNMEASURED;
        List<Long> counts = inParallel(index -> cycle("lock:" + index, start));
        return Map.of("cycles/s", counts.stream().mapToLong(Long::longValue).sum() * SECOND / MEASURED);
    }

    /** Returns how many cycles ended within the measured time. */
    private long cycle(String name, long start) throws InterruptedException {
        long count = 0;
        while (true) {
            client.acquire(name).run();
            long elapsed = System.nanoTime() - start;
            if (elapsed > MEASURED) {
                return count;
            }
            if (elapsed > 0) {
                count++;
            }
        }
    }
}
