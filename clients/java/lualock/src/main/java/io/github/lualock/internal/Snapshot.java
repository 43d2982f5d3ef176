package io.github.lualock.internal;

import static io.github.lualock.internal.wire.Resp.number;
import static io.github.lualock.internal.wire.Resp.words;

import io.github.lualock.LockState;
import io.github.lualock.internal.wire.Request;
import io.github.lualock.internal.wire.Resp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** What inspect.lua has seen. */
record Snapshot(List<Holder> holders, boolean shared, int waiters) implements LockState {
    private record Entry(String token, Optional<Duration> remaining) implements Holder {
    }

    static LockState take(Session session, Name name) {
        return Retry.call(session, "inspect", name,
                () -> QueueKey.orWithout(ask(session, words(name.key(), name.queueKey())), () -> ask(session, words(name.key()))));
    }

    private static CompletableFuture<LockState> ask(Session session, byte[][] keys) {
        Request request = new Request(Scripts.INSPECT, keys, false, Resp::words);
        session.send(request);
        return request.reply().thenApply(reply -> read(Resp.list(reply)));
    }

    private static LockState read(List<?> reply) {
        List<Holder> holders = new ArrayList<>();
        for (int i = 2; i < reply.size(); i += 2) {
            long left = number(reply.get(i + 1));
            holders.add(new Entry(Resp.text(reply.get(i)), left < 0 ? Optional.empty() : Optional.of(Duration.ofMillis(left))));
        }
        return new Snapshot(List.copyOf(holders), number(reply.get(0)) == 1, (int) number(reply.get(1)));
    }
}
