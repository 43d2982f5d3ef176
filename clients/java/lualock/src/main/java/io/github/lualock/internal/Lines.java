package io.github.lualock.internal;

import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * A locker's waiters, by name. The first ones for a name ask the server, and the others line up here, in order. The
 * monitor guards every line.
 */
final class Lines {
    // Each place costs the server one command a second. With no limit, those commands would delay the hand-offs.
    private static final int MAX_PLACES = 1024;

    private final Map<Name, Line> byName = new HashMap<>();

    private static final class Line {
        private final Set<Ticket> behind = new LinkedHashSet<>();
        private volatile int asking;
        // The latest refusal or outage that a waiter at the front has met.
        private volatile Answer lastAnswer;
    }

    synchronized Ticket join(Name name) {
        Line line = byName.computeIfAbsent(name, unused -> new Line());
        Ticket ticket = new Ticket(name, line);
        if (line.asking < MAX_PLACES) {
            line.asking++;
            ticket.turn.complete(null);
        } else {
            line.behind.add(ticket);
        }
        return ticket;
    }

    private synchronized void leave(Ticket ticket) {
        Line line = ticket.line;
        if (line.behind.remove(ticket)) {
            return;
        }
        Iterator<Ticket> next = line.behind.iterator();
        if (next.hasNext()) {
            next.next().turn.complete(null);
            next.remove();
        } else if (--line.asking == 0) {
            byName.remove(ticket.name);
        }
    }

    /** One waiter's position in a line. */
    final class Ticket {
        private final Name name;
        private final Line line;
        private final CompletableFuture<Void> turn = new CompletableFuture<>();

        private Ticket(Name name, Line line) {
            this.name = name;
            this.line = line;
        }

        /** Completes when the waiter may ask the server. */
        CompletableFuture<Void> turn() {
            return turn;
        }

        int askers() {
            return line.asking;
        }

        Answer lastAnswer() {
            return line.lastAnswer;
        }

        void setLastAnswer(Answer lastAnswer) {
            line.lastAnswer = lastAnswer;
        }

        void leave() {
            Lines.this.leave(this);
        }
    }
}
