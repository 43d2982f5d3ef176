package bench;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.function.IntFunction;

/** Answers the benchmark's driver: it lists the contenders, or runs one contender's rounds. */
public final class Main {
    // The JIT compiler shares the cores with the load, and needs this long for Redisson. Every contender gets the same.
    private static final Duration FIRST_WARM_UP = Duration.ofSeconds(15);
    private static final Duration LATER_WARM_UP = Duration.ofSeconds(3);
    private static final Gson JSON = new Gson();

    private Main() {
    }

    /** Takes no arguments, or a group, a contender and the server's URL. */
    public static void main(String[] args) throws IOException, InterruptedException, ExecutionException {
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> fail(failure));
        if (args.length == 0) {
            List<Contenders.Group> groups = List.of(Contenders.LETTUCE, Contenders.JEDIS);
            System.out.println(JSON.toJson(Map.of("versions", Versions.describe(), "groups", groups)));
        } else if (args.length == 3) {
            Contenders group = Contenders.of(args[0], URI.create(args[2]));
            serve(callers -> group.connect(args[1], callers));
        } else {
            throw new IllegalArgumentException("usage: run [GROUP CONTENDER URL]");
        }
        // The libraries' threads would keep the process alive.
        System.exit(0);
    }

    static void fail(Throwable failure) {
        failure.printStackTrace();
        System.exit(1);
    }

    private static void serve(IntFunction<Client> connect) throws IOException, InterruptedException, ExecutionException {
        Map<String, Workload> workloads = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String name = input.readLine(); name != null; name = input.readLine()) {
            if (workloads.isEmpty()) {
                // The other workloads make too few calls to get a library's code compiled in that time.
                workloads.put("wide", warmUp(create("wide", connect), FIRST_WARM_UP));
            }
            if (!workloads.containsKey(name)) {
                workloads.put(name, warmUp(create(name, connect), LATER_WARM_UP));
            }
            System.out.println(JSON.toJson(workloads.get(name).round()));
        }
    }

    private static Workload create(String name, IntFunction<Client> connect) {
        return switch (name) {
            case "solo" -> new Cycles(connect, 1);
            case "wide" -> new Cycles(connect, 64);
            case "hot" -> new Hot(connect);
            default -> throw new IllegalArgumentException("no such workload: " + name);
        };
    }

    private static Workload warmUp(Workload workload, Duration time) throws InterruptedException, ExecutionException {
        long start = System.nanoTime();
        while (System.nanoTime() - start < time.toNanos()) {
            workload.round();
        }
        return workload;
    }
}
