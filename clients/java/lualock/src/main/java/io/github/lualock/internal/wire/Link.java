package io.github.lualock.internal.wire;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;

/**
 * Sends requests to one server. A thread owns the connection. It takes the waiting requests as a batch, writes them,
 * reads their replies, and replaces the connection when it fails.
 */
final class Link {
    private static final int THREADS_WITHOUT_PIPELINING = 4;
    // A batch fits in a socket's send buffer, so a write does not block even if the server has stopped reading.
    private static final int MAX_BATCH_BYTES = 32 * 1024;
    private static final Duration REDIAL_PAUSE = Duration.ofMillis(20);
    private static final int MAX_SCRIPT_MISSES = 2;
    private static final byte[][] ASKING = Resp.words("ASKING");

    private final Server server;
    private final BiConsumer<Request, Fault> onFault;
    private final Backlog backlog;
    // After a restart, every request in a batch gets NOSCRIPT. Only the first of them then sends the script's text.
    private final Set<Script> missingScripts = ConcurrentHashMap.newKeySet();

    Link(String name, Server server) {
        this(name, server, Request::fail);
    }

    /** {@code onFault} must fail the request, or send it elsewhere. */
    Link(String name, Server server, BiConsumer<Request, Fault> onFault) {
        this.server = server;
        this.onFault = onFault;
        int threads = server.pipelines() ? 1 : THREADS_WITHOUT_PIPELINING;
        backlog = new Backlog(threads, () -> Threads.named(name).newThread(new Sender()).start());
    }

    Server server() {
        return server;
    }

    void send(Request request) {
        enqueue(request, false);
    }

    boolean isAsleep() {
        return !backlog.hasThreads();
    }

    /** Fails the requests that have not been written. Those in flight still get their replies. */
    void close() {
        backlog.close().forEach(Link::failAsClosed);
    }

    private void enqueue(Request request, boolean inFront) {
        if (!backlog.add(request, inFront)) {
            failAsClosed(request);
        }
    }

    private static void failAsClosed(Request request) {
        request.fail(Fault.never("the locker is closed"));
    }

    /** One thread, and the connection that it owns. */
    private final class Sender implements Runnable {
        private Server.Connection connection;
        // The requests whose replies have not come yet, in order. The reply to an ASKING goes to the placeholder
        // nobody.
        private final Deque<Request> unanswered = new ArrayDeque<>();
        private final Request nobody = Request.of();
        private boolean mustRedial;

        @Override
        public void run() {
            boolean counted = true;
            try {
                while (backlog.awaitWork()) {
                    if (connect()) {
                        exchange(takeBatch());
                    }
                }
                counted = false;
            } finally {
                if (counted) {
                    backlog.threadDied();
                    failUnanswered(Fault.unknown(new IllegalStateException("the connection's thread has died")));
                }
                hangUp();
            }
        }

        /** Returns true if there is a connection that can be written to now. */
        private boolean connect() {
            try {
                if (connection != null && !connection.isUsable()) {
                    hangUp();
                }
                if (connection == null) {
                    connection = server.connect();
                    // A dial can take seconds, and by then the server may have been replaced.
                    if (!connection.isUsable()) {
                        throw Fault.notNow("a new connection was of no use");
                    }
                }
                return true;
            } catch (RuntimeException | LinkageError e) {
                hangUp();
                Fault fault = Fault.notSent(e);
                backlog.drain().forEach(request -> onFault.accept(request, fault));
                LockSupport.parkNanos(REDIAL_PAUSE.toNanos());
                return false;
            }
        }

        private List<byte[][]> takeBatch() {
            List<byte[][]> commands = new ArrayList<>();
            int bytes = 0;
            while (bytes < MAX_BATCH_BYTES && (commands.isEmpty() || server.pipelines())) {
                Request request = backlog.poll();
                if (request == null) {
                    break;
                }
                byte[][] command = request.beginWrite(request.script() != null && missingScripts.remove(request.script()));
                if (command == null) {
                    continue;
                }
                if (request.isAsking()) {
                    commands.add(ASKING);
                    unanswered.add(nobody);
                }
                commands.add(command);
                unanswered.add(request);
                for (byte[] word : command) {
                    bytes += word.length;
                }
            }
            return commands;
        }

        private void exchange(List<byte[][]> commands) {
            if (commands.isEmpty()) {
                return;
            }
            mustRedial = false;
            try {
                connection.exchange(commands, reply -> {
                    deliver(unanswered.element(), reply);
                    unanswered.remove();
                });
            } catch (RuntimeException | LinkageError e) {
                // Close the connection before failing the requests. Otherwise a command that it has buffered could be
                // written after the caller's next request.
                hangUp();
                failUnanswered(e instanceof Fault fault ? fault : Fault.lost(e));
            }
            if (mustRedial) {
                hangUp();
            }
        }

        private void deliver(Request request, Object reply) {
            if (request == nobody) {
                return;
            }
            if (!(reply instanceof Fault fault)) {
                request.reply().complete(reply);
            } else if (fault.code().equals("NOSCRIPT") && request.missedScript() <= MAX_SCRIPT_MISSES) {
                missingScripts.add(request.script());
                enqueue(request, true);
            } else {
                // The address may lead to a new master by now, and only a new connection would get there.
                mustRedial |= fault.code().equals("READONLY") || fault.isUnreachable();
                onFault.accept(request, fault);
            }
        }

        private void failUnanswered(Fault fault) {
            while (!unanswered.isEmpty()) {
                deliver(unanswered.remove(), fault);
            }
        }

        private void hangUp() {
            Server.Connection old = connection;
            connection = null;
            try {
                if (old != null) {
                    old.close();
                }
            } catch (RuntimeException ignored) {
                // A broken connection may fail to flush as it closes. Its requests are told of the first failure.
            }
        }
    }
}
