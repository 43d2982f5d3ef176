package io.github.lualock.internal.wire;

import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * One attempt at a command or a script. It is written again only when the server has said that it did not run it:
 * after NOSCRIPT, MOVED or ASK. After any other fault the caller decides.
 */
public final class Request {
    private final Script script;
    private final byte[][] keys;
    private final Supplier<byte[][]> args;
    private final boolean urgent;
    private final CompletableFuture<Object> reply = new CompletableFuture<>();

    // The monitor guards the rest.
    private boolean inFlight;
    private boolean abandoned;
    private boolean asking;
    private int scriptMisses;
    private int redirects;

    /**
     * Makes a call of a script.
     *
     * @param urgent is for what keeps or frees a lock, and puts it ahead of all other requests
     * @param args is called just before each write, so it may read the clock. It returns null to drop the request.
     */
    public Request(Script script, byte[][] keys, boolean urgent, Supplier<byte[][]> args) {
        this.script = script;
        this.keys = keys;
        this.urgent = urgent;
        this.args = args;
    }

    /** Makes a plain command. */
    static Request of(Object... words) {
        return new Request(null, null, true, () -> Resp.words(words));
    }

    /** Returns the reply, which may fail with a {@link Fault}. What is chained to it runs on a link's thread, and must not block. */
    public CompletableFuture<Object> reply() {
        return reply;
    }

    /** Prevents any further write. The reply fails at once, unless the request is in flight and must be awaited. */
    public void abandon() {
        synchronized (this) {
            abandoned = true;
            if (inFlight) {
                return;
            }
        }
        drop();
    }

    /** Returns the command to write, or null if the request is no longer wanted. */
    byte[][] beginWrite(boolean serverLacksScript) {
        boolean wanted;
        boolean inFull;
        synchronized (this) {
            wanted = !abandoned;
            inFlight = wanted;
            // After a second NOSCRIPT, send the text ourselves. Another request has sent it, but a proxy may have
            // passed that to a different server.
            inFull = serverLacksScript || scriptMisses > 1;
        }
        byte[][] words = wanted ? args.get() : null;
        if (words == null) {
            drop();
            return null;
        }
        return script == null ? words : script.command(inFull, keys, words);
    }

    /** Notes a NOSCRIPT, and returns how many there have been. */
    synchronized int missedScript() {
        inFlight = false;
        return ++scriptMisses;
    }

    /** Notes a MOVED or an ASK, and returns how many there have been. */
    synchronized int redirected(boolean byAsk) {
        inFlight = false;
        asking = byAsk;
        scriptMisses = 0;
        return ++redirects;
    }

    void fail(Fault fault) {
        reply.completeExceptionally(fault);
    }

    private void drop() {
        fail(Fault.never("the request is no longer wanted"));
    }

    synchronized boolean isAsking() {
        return asking;
    }

    boolean isUrgent() {
        return urgent;
    }

    Script script() {
        return script;
    }

    byte[] firstKey() {
        return keys[0];
    }
}
