package io.github.lualock.internal.wire;

import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Sends each request to the Cluster node that has its slot.
 *
 * <p>Any node can name a slot's owner, in a MOVED reply. So a request for a slot that we do not know goes to the guide,
 * which is any node that has not just failed. When a node fails, we forget its slots, and learn their new owner from
 * the guide.
 */
final class ClusterRouter implements Router {
    private static final int MAX_REDIRECTS = 8;
    private static final Duration MAP_INTERVAL = Duration.ofSeconds(1);

    private final List<Address> seeds;
    private final Function<Address, Server> servers;

    // The monitor guards the rest.
    private final Address[] owners = new Address[Slots.COUNT];
    private final Map<Address, Link> links = new HashMap<>();
    private List<Address> masters = List.of();
    private Address guide;
    private int guidesTried;
    private long nextMapAt = System.nanoTime();
    private boolean closed;

    ClusterRouter(List<Address> seeds, Function<Address, Server> servers) {
        this.seeds = seeds;
        this.servers = servers;
        guide = seeds.get(0);
    }

    @Override
    public void send(Request request) {
        linkFor(request.firstKey()).send(request);
    }

    @Override
    public Server serverFor(byte[] key) {
        return linkFor(key).server();
    }

    @Override
    public void close() {
        List<Link> open;
        synchronized (this) {
            closed = true;
            open = List.copyOf(links.values());
        }
        open.forEach(Link::close);
    }

    private Link linkFor(byte[] key) {
        int slot = Slots.of(key);
        synchronized (this) {
            return linkTo(Objects.requireNonNullElse(owners[slot], guide));
        }
    }

    private synchronized Link linkTo(Address node) {
        return links.computeIfAbsent(node, unused -> {
            Link link = new Link("redis-" + node, servers.apply(node), (request, fault) -> onFault(node, request, fault));
            if (closed) {
                link.close();
            }
            return link;
        });
    }

    private void onFault(Address node, Request request, Fault fault) {
        boolean ask = fault.code().equals("ASK");
        if (!ask && !fault.code().equals("MOVED")) {
            if (fault.isTransient() && !fault.mayBeKeyRefusal()) {
                avoid(node);
            }
            request.fail(fault);
            return;
        }
        if (request.redirected(ask) > MAX_REDIRECTS) {
            request.fail(Fault.notNow("the Cluster's nodes disagree on a slot: " + fault.getMessage()));
            return;
        }
        // The reply is "MOVED slot host:port".
        String target = fault.getMessage().split(" ")[2];
        int colon = target.lastIndexOf(':');
        Address owner = announced(target.substring(0, colon), Integer.parseInt(target.substring(colon + 1)), node);
        linkTo(owner).send(request);
        if (!ask && noteMove(Slots.of(request.firstKey()), owner)) {
            askForMap(owner);
        }
    }

    /** A node that does not know its own address leaves the host empty, which means the host that we asked. */
    private static Address announced(String host, int port, Address asked) {
        return new Address(host.isEmpty() || host.equals("?") ? asked.host() : host, port);
    }

    /**
     * Records a slot's owner. Returns true if it is time to read the whole map, which saves a MOVED for each other
     * slot.
     */
    private synchronized boolean noteMove(int slot, Address owner) {
        owners[slot] = owner;
        long now = System.nanoTime();
        if (now - nextMapAt < 0) {
            return false;
        }
        nextMapAt = now + MAP_INTERVAL.toNanos();
        return true;
    }

    /** Reads the whole slot map. If that fails, we go on learning the slots one by one. */
    private void askForMap(Address node) {
        Request request = Request.of("CLUSTER", "SLOTS");
        request.reply().thenAccept(ranges -> learn(Resp.list(ranges), node));
        linkTo(node).send(request);
    }

    private synchronized void learn(List<?> ranges, Address asked) {
        for (Object each : ranges) {
            List<?> range = Resp.list(each);
            List<?> master = Resp.list(range.get(2));
            Address owner = announced(master.get(0) == null ? "" : Resp.text(master.get(0)), (int) Resp.number(master.get(1)), asked);
            Arrays.fill(owners, (int) Resp.number(range.get(0)), (int) Resp.number(range.get(1)) + 1, owner);
        }
        masters = Stream.of(owners).filter(Objects::nonNull).distinct().toList();
        guide = asked;
        // Nodes come and go. A link with no thread has nothing to close, and a new one is made if it is needed again.
        links.values().removeIf(Link::isAsleep);
    }

    private synchronized void avoid(Address node) {
        for (int slot = 0; slot < owners.length; slot++) {
            if (node.equals(owners[slot])) {
                owners[slot] = null;
            }
        }
        if (node.equals(guide)) {
            List<Address> known = Stream.concat(masters.stream(), seeds.stream()).distinct().toList();
            guide = known.get(Math.floorMod(++guidesTried, known.size()));
            if (guide.equals(node)) {
                guide = known.get(Math.floorMod(++guidesTried, known.size()));
            }
        }
    }
}
