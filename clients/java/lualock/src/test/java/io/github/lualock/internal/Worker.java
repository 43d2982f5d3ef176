package io.github.lualock.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import io.github.lualock.Hold;
import io.github.lualock.LockHeldException;
import io.github.lualock.LockLostException;
import io.github.lualock.LockOptions;
import io.github.lualock.LockState;
import io.github.lualock.Locker;
import io.github.lualock.Target;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** The worker that the scenarios drive: see "Scenarios" in docs/protocol.md. Its argument is "lettuce" or "jedis". */
public final class Worker {
    private static final Gson JSON = new Gson();

    private final String library;
    private final PrintStream out = new PrintStream(System.out, true, UTF_8);
    private final AtomicLong clockShift = new AtomicLong();
    // These are by the id of the acquire.
    private final Map<Long, Thread> waits = new ConcurrentHashMap<>();
    private final Map<Long, Held> holds = new ConcurrentHashMap<>();
    private volatile Locker locker;

    private record Held(Hold hold, boolean scoped, CompletableFuture<Void> ended) {
    }

    private record Command(long id, String op, long of, String kind, List<String> addresses, String service, String username,
            String password, String name, Long ttl, Long timeout, String label, boolean fence, boolean shared, Integer semaphore,
            Long minHold, Long maxHold, boolean renew, long block, long by) {
    }

    private Worker(String library) {
        this.library = library;
        Moment.setWallClock(() -> System.currentTimeMillis() + clockShift.get());
    }

    public static void main(String[] args) throws IOException {
        Worker worker = new Worker(args[0]);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            worker.start(JSON.fromJson(line, Command.class));
        }
        System.exit(0);
    }

    private void start(Command command) {
        Thread thread = new Thread(() -> {
            Map<String, Object> answer = new HashMap<>(answer(command));
            answer.put("id", command.id());
            waits.remove(command.id());
            out.println(JSON.toJson(answer));
        });
        // A cancel that follows must find a thread that has started.
        waits.put(command.id(), thread);
        thread.start();
    }

    private Map<String, ?> answer(Command command) {
        try {
            return perform(command);
        } catch (LockHeldException e) {
            return Map.of("error", "held", "message", e.toString(), "holder", e.holder());
        } catch (InterruptedException | RuntimeException | LinkageError e) {
            String error = e instanceof LockLostException ? "lost" : e instanceof IllegalArgumentException ? "invalid"
                    : e instanceof InterruptedException ? "cancelled" : "failed";
            return Map.of("error", error, "message", e.toString());
        }
    }

    private Map<String, ?> perform(Command command) throws InterruptedException {
        Held held = holds.get(command.of());
        switch (command.op()) {
            case "open" -> locker = new Target(command.kind(), command.addresses(), command.service(), command.username(),
                    command.password()).open(library);
            case "acquire" -> {
                return acquire(command);
            }
            case "cancel" -> waits.getOrDefault(command.of(), new Thread()).interrupt();
            case "check" -> {
                Thread.sleep(command.block());
                return Map.of("held", held != null && held.hold().isHeld());
            }
            case "watch" -> held.ended().join();
            case "extend" -> held.hold().extend(Duration.ofMillis(command.ttl()));
            case "release" -> release(holds.remove(command.of()));
            case "inspect" -> {
                return describe(locker.inspect(HexFormat.of().parseHex(command.name())));
            }
            case "clock" -> clockShift.addAndGet(command.by());
            default -> {
                return Map.of("error", "unsupported");
            }
        }
        return Map.of();
    }

    private Map<String, ?> acquire(Command command) throws InterruptedException {
        Hold hold = locker.acquire(HexFormat.of().parseHex(command.name()), options(command));
        Held held = new Held(hold, command.renew(), new CompletableFuture<>());
        hold.onLoss(loss -> held.ended().complete(null));
        holds.put(command.id(), held);
        return Map.of("token", hold.token(), "fence", command.fence() ? hold.fence() : 0);
    }

    private static LockOptions options(Command c) {
        LockOptions options = c.renew() ? LockOptions.defaults() : LockOptions.defaults().withFixedLease();
        options = c.ttl() == null ? options : options.withTtl(Duration.ofMillis(c.ttl()));
        options = c.timeout() == null ? options : options.withMaxWait(Duration.ofMillis(c.timeout()));
        options = c.label() == null ? options : options.withLabel(c.label());
        options = c.fence() ? options.withFence() : options;
        options = c.shared() ? options.withShared() : options;
        options = c.semaphore() == null ? options : options.withSemaphore(c.semaphore());
        options = c.minHold() == null ? options : options.withMinHold(Duration.ofMillis(c.minHold()));
        return c.maxHold() == null ? options : options.withMaxHold(Duration.ofMillis(c.maxHold()));
    }

    private static void release(Held held) {
        held.ended().complete(null);
        if (held.scoped()) {
            held.hold().close();
        } else {
            held.hold().release();
        }
    }

    private static Map<String, ?> describe(LockState state) {
        List<?> holders = state.holders().stream()
                .map(holder -> Map.of("token", holder.token(), "remaining", holder.remaining().map(Duration::toMillis).orElse(-1L)))
                .toList();
        return Map.of("shared", state.shared(), "waiters", state.waiters(), "holders", holders);
    }
}
