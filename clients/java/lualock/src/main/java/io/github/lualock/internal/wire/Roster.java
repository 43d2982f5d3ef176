package io.github.lualock.internal.wire;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Knows which Sentinels to ask. It learns of others from those that answer, so that the client still works when all its
 * seeds have gone. The seeds are the Sentinels that the user named.
 *
 * <p>Its monitor guards all of it. No link is used under that monitor, because a link can run a request's callbacks at
 * once, and those take the monitor of {@link Sentinels}.
 */
final class Roster {
    private static final Duration INTERVIEW_INTERVAL = Duration.ofSeconds(2);

    private final String service;
    private final Function<Address, Server> peers;
    private final Set<Address> seedAddresses;
    private final List<Member> seeds;
    private final Map<Peer, Member> learnt = new HashMap<>();
    private boolean closed;

    /** A Sentinel, as another one describes it. */
    private record Peer(Address address, String id) {
    }

    /** What a Sentinel says of itself and of its live peers. */
    private record Report(String id, List<Peer> peers) {
    }

    /** One Sentinel. */
    static final class Member {
        private final Link link;
        // It is null for a seed, whose address may lead to any Sentinel.
        private final Peer peer;
        private Report report;
        private long nextInterviewAt = System.nanoTime();
        private boolean isDown;
        private boolean hasRefused;

        private Member(Server server, Peer peer) {
            link = new Link("sentinel", server);
            this.peer = peer;
        }

        CompletableFuture<Object> send(Object... words) {
            Request request = Request.of(words);
            link.send(request);
            return request.reply();
        }

        /** Fails if a learnt address has gone to another Sentinel, which may watch another master of the same name. */
        CompletableFuture<?> verify() {
            return peer == null ? CompletableFuture.completedFuture(null) : askId();
        }

        private CompletableFuture<String> askId() {
            return send("SENTINEL", "MYID").thenApply(Resp::text).thenApply(id -> {
                if (peer != null && !peer.id().equals(id)) {
                    throw Fault.never("a Sentinel is not the one that its peers know");
                }
                return id;
            });
        }
    }

    Roster(String service, Map<Address, Server> seeds, Function<Address, Server> peers) {
        this.service = service;
        this.peers = peers;
        this.seeds = seeds.values().stream().map(server -> new Member(server, null)).toList();
        seedAddresses = Set.copyOf(seeds.keySet());
    }

    /**
     * Returns the members to survey. A learnt peer counts only once it has answered us. Behind NAT none ever will, and
     * a survey should not wait for them.
     */
    synchronized List<Member> members() {
        return all().filter(member -> member.peer == null || member.report != null).toList();
    }

    /** Asks a member for its peers, unless that was done a moment ago. */
    void interview(Member member) {
        if (!takeTurn(member)) {
            return;
        }
        member.askId().thenCombine(member.send("SENTINEL", "SENTINELS", service), (id, list) -> new Report(id, livePeers(list)))
                .whenComplete((report, failure) -> {
                    if (failure == null) {
                        accept(member, report).forEach(dropped -> dropped.link.close());
                        newcomers().forEach(this::interview);
                    } else {
                        noteFailedInterview(member, Fault.of(failure));
                    }
                });
    }

    synchronized void noteFailure(Member member) {
        member.isDown = true;
    }

    void close() {
        List<Member> members;
        synchronized (this) {
            closed = true;
            members = all().toList();
        }
        members.forEach(member -> member.link.close());
    }

    private synchronized boolean takeTurn(Member member) {
        if (member.hasRefused || System.nanoTime() - member.nextInterviewAt < 0) {
            return false;
        }
        member.nextInterviewAt = System.nanoTime() + INTERVIEW_INTERVAL.toNanos();
        return true;
    }

    private synchronized void noteFailedInterview(Member member, Fault fault) {
        member.isDown = true;
        // A Sentinel that has refused is not asked again, because each refusal adds to its ACL log.
        member.hasRefused = !fault.isTransient();
    }

    /** Returns the members that are dropped. Only a new report drops any, so none is forgotten while all are down. */
    private synchronized List<Member> accept(Member member, Report report) {
        member.report = report;
        member.isDown = false;
        if (closed) {
            return List.of();
        }
        Set<Peer> wanted = wantedPeers();
        List<Member> dropped = learnt.values().stream().filter(old -> !wanted.contains(old.peer)).toList();
        learnt.keySet().retainAll(wanted);
        wanted.forEach(peer -> learnt.computeIfAbsent(peer, key -> new Member(peers.apply(peer.address()), peer)));
        return dropped;
    }

    private synchronized List<Member> newcomers() {
        return learnt.values().stream().filter(member -> member.report == null).toList();
    }

    private Set<Peer> wantedPeers() {
        Set<Peer> wanted = new HashSet<>();
        Set<String> seedIds = new HashSet<>();
        // Ignore the report of a Sentinel that is down. It would keep dead peers on the roster for ever.
        for (Member member : all().filter(member -> member.report != null && !member.isDown).toList()) {
            wanted.addAll(member.report.peers());
            if (member.peer == null) {
                seedIds.add(member.report.id());
            } else {
                wanted.add(member.peer);
            }
        }
        // A seed that the user named by host name is announced by its IP address. It must not be added again as a peer,
        // or it would get two votes.
        wanted.removeIf(peer -> seedIds.contains(peer.id()) || seedAddresses.contains(peer.address()));
        return wanted;
    }

    private Stream<Member> all() {
        return Stream.concat(seeds.stream(), learnt.values().stream());
    }

    private static List<Peer> livePeers(Object reply) {
        List<Peer> live = new ArrayList<>();
        for (Object entry : Resp.list(reply)) {
            Map<String, String> fields = Resp.fields(entry);
            if (!fields.getOrDefault("flags", "").contains("s_down")) {
                live.add(new Peer(new Address(fields.get("ip"), Integer.parseInt(fields.get("port"))), fields.get("runid")));
            }
        }
        return live;
    }
}
