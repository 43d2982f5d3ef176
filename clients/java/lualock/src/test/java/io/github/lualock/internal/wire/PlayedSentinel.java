package io.github.lualock.internal.wire;

import io.github.lualock.internal.wire.Survey.View;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** A Sentinel that names one master, or is down if it has no view. */
final class PlayedSentinel implements Server, Server.Connection {
    final Address address;
    final AtomicBoolean closedWhileIdle = new AtomicBoolean();
    final AtomicInteger surveys = new AtomicInteger();
    final AtomicInteger interviews = new AtomicInteger();
    final AtomicInteger connections = new AtomicInteger();
    volatile CompletableFuture<Void> dialing = CompletableFuture.completedFuture(null);
    volatile View view;
    volatile String id;
    volatile boolean deniesItsPeers;
    private volatile List<?> peers = List.of();

    PlayedSentinel(String name) {
        address = new Address(name, 26379);
        id = name;
    }

    static Sentinels watch(List<PlayedSentinel> seeds, List<PlayedSentinel> reachable) {
        return new Sentinels("main", byAddress(seeds), byAddress(reachable)::get);
    }

    private static Map<Address, Server> byAddress(List<PlayedSentinel> sentinels) {
        return sentinels.stream().collect(Collectors.toMap(sentinel -> sentinel.address, sentinel -> sentinel));
    }

    void lists(PlayedSentinel... others) {
        peers = List.of(others).stream().map(other -> List.of(Resp.words("ip", other.address.host(), "port", other.address.port(),
                "runid", other.id, "flags", other.view == null ? "s_down,sentinel" : "sentinel"))).toList();
    }

    @Override
    public Connection connect() {
        dialing.join();
        connections.incrementAndGet();
        return this;
    }

    @Override
    public Feed openFeed() {
        throw new UnsupportedOperationException();
    }

    @Override
    public void exchange(List<byte[][]> commands, Consumer<Object> replies) {
        View now = view;
        if (now == null || closedWhileIdle.getAndSet(false)) {
            throw new IllegalStateException("down");
        }
        commands.forEach(words -> replies.accept(answer(Resp.text(words[1]), now)));
    }

    private Object answer(String question, View now) {
        switch (question) {
            case "MASTER":
                surveys.incrementAndGet();
                return List.of(Resp.words("config-epoch", now.epoch()));
            case "MYID":
                return id;
            case "SENTINELS":
                interviews.incrementAndGet();
                return deniesItsPeers ? Fault.reply("NOPERM this user has no permissions") : peers;
            default:
                return List.of(Resp.words(now.master().host(), now.master().port()));
        }
    }

    @Override
    public boolean isUsable() {
        return true;
    }

    @Override
    public void close() {
        connections.decrementAndGet();
    }
}
