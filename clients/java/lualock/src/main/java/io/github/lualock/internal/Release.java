package io.github.lualock.internal;

import static io.github.lualock.internal.wire.Resp.number;
import static io.github.lualock.internal.wire.Resp.words;

import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Request;
import java.util.concurrent.CompletableFuture;

/** The attempts to release one token. Only one is in flight at a time. */
final class Release {
    private final Session session;
    private final Terms terms;
    private final String token;
    private final Moment trustedUntil;
    private final Deadline keepUntil;
    private volatile String oldToken;
    private volatile boolean writtenInTime;
    private volatile boolean excused;

    /**
     * The last three arguments may be null.
     *
     * @param oldToken is the token that the claim had before a move, if that may still have a place
     * @param trustedUntil is the hold's deadline
     * @param keepUntil is when the minimum hold ends
     */
    Release(Session session, Terms terms, String token, String oldToken, Moment trustedUntil, Deadline keepUntil) {
        this.session = session;
        this.terms = terms;
        this.token = token;
        this.oldToken = oldToken;
        this.trustedUntil = trustedUntil;
        this.keepUntil = keepUntil;
    }

    /** Makes one attempt for a token that has no holder. */
    static CompletableFuture<Boolean> once(Session session, Terms terms, String token) {
        return new Release(session, terms, token, null, null, null).attempt();
    }

    /** The result tells whether the token held the lock. */
    CompletableFuture<Boolean> attempt() {
        if (oldToken != null) {
            // The old token goes first, or the lock would be handed off to its place. We ignore an error that is not
            // transient, because the next release gets the same error and reports it.
            return once(session, terms, oldToken).handle((held, failure) -> {
                if (failure != null && Fault.of(failure).isTransient()) {
                    throw Fault.of(failure);
                }
                oldToken = null;
                return null;
            }).thenCompose(unused -> attempt());
        }
        Name name = terms.name();
        return QueueKey.orWithout(send(words(name.key(), name.queueKey())), () -> send(words(name.key())));
    }

    /**
     * An attempt whose reply was lost may have freed the lock, and then the next one answers 0. That is no loss, but only
     * if the attempt left while the lock could still be trusted.
     */
    private CompletableFuture<Boolean> send(byte[][] keys) {
        Request request = new Request(Scripts.RELEASE, keys, true, this::args);
        session.send(request);
        return request.reply().handle((reply, failure) -> {
            if (failure != null) {
                Fault fault = Fault.of(failure);
                excused |= fault.isUnanswered() && writtenInTime;
                throw fault;
            }
            return number(reply) == 1 || excused;
        });
    }

    private byte[][] args() {
        writtenInTime = trustedUntil != null && !trustedUntil.hasPassed();
        if (keepUntil != null) {
            return words(token, keepUntil.remaining());
        }
        // A share adds an empty argument, which skips the script's fast path. On a share, that path runs a command that
        // fails, and the server would count the error in its statistics.
        return terms.isShared() ? words(token, "") : words(token);
    }
}
