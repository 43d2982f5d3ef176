package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** A load that keeps its clients and its threads from one round to the next. */
abstract class Workload {
    static final long MILLISECOND = 1_000_000;
    static final double SECOND = 1e9;

    private final int callers;
    private final ExecutorService threads;

    /** What one of the callers does in a round. */
    interface Caller<T> {
        T run(int index) throws InterruptedException;
    }

    Workload(int callers) {
        this.callers = callers;
        threads = Executors.newFixedThreadPool(callers);
    }

    /** Runs one round, and returns its figures by name. */
    abstract Map<String, Double> round() throws InterruptedException, ExecutionException;

    /** Runs every caller on a thread of its own. A failure ends the process at once, as the others may be waiting for its lock. */
    <T> List<T> inParallel(Caller<T> caller) throws InterruptedException, ExecutionException {
        List<Callable<T>> tasks = new ArrayList<>();
        for (int i = 0; i < callers; i++) {
            int index = i;
            tasks.add(() -> {
                try {
                    return caller.run(index);
                } catch (RuntimeException e) {
                    Main.fail(e);
                    throw e;
                }
            });
        }
        List<T> results = new ArrayList<>();
        for (Future<T> result : threads.invokeAll(tasks)) {
            results.add(result.get());
        }
        return results;
    }
}
