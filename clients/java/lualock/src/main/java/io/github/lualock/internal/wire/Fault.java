package io.github.lualock.internal.wire;

import java.security.cert.CertificateException;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Why one attempt at a request has no result, and whether the server may have run it. */
public final class Fault extends RuntimeException {
    private static final long serialVersionUID = 1L;

    // Our own codes are in lower case, so that they cannot clash with a server's.
    private static final String NO_CONNECTION = "no connection";
    private static final String PROXY_LOST = "proxy lost";
    private static final String NON_LOCAL = "non-local key";
    private static final String FINAL = "final";

    // These follow the table of transient replies in docs/protocol.md.
    private static final Set<String> TRANSIENT_CODES = Set.of("LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS",
            "CLUSTERDOWN", "TRYAGAIN", NO_CONNECTION, PROXY_LOST, NON_LOCAL);
    private static final Set<String> PROXY_DOWN_REPLIES = Set.of("ERR Connection refused", "no upstream host");
    private static final Set<String> PROXY_LOST_REPLIES = Set.of("ERR unknown", "ERR Connection reset by peer",
            "ERR Connection timed out", "ERR Operation timed out", "ERR Broken pipe", "ERR No route to host", "ERR Host is unreachable",
            "ERR Host is down", "ERR Network is unreachable", "upstream failure", "upstream protocol error");
    // Before version 7, Redis wraps the error of a command that a script ran.
    private static final Pattern WRAPPED_CODE = Pattern.compile("ERR Error running script .*?script: ?\\d+: -?([A-Z]{3,}) ");

    // A script that fails halfway keeps its earlier writes.
    private static final Set<String> HALFWAY_CODES = Set.of("ERR", "OOM", "WRONGTYPE", NON_LOCAL, PROXY_LOST);
    private static final Set<String> KEY_CODES = Set.of("NOPERM", "CROSSSLOT", "TRYAGAIN", "OOM", "ERR", NON_LOCAL);
    private static final int MAX_CAUSES = 20;

    private final String code;
    private final boolean mayHaveRun;
    private final boolean unanswered;

    private Fault(String message, Throwable cause, String code, boolean mayHaveRun, boolean unanswered) {
        super(message, cause, false, false);
        this.code = code;
        this.mayHaveRun = mayHaveRun;
        this.unanswered = unanswered;
    }

    /** Makes the fault for a server's error reply. */
    public static Fault reply(String text) {
        String code = codeOf(text);
        // A server that does not know HELLO or AUTH repeats the arguments in its error. We cut them off, because they
        // contain the password.
        return new Fault(text.split(", with args beginning with", 2)[0], null, code, HALFWAY_CODES.contains(code), code.equals(PROXY_LOST));
    }

    /** Returns the server's error reply, if the library has wrapped one in an exception of that type. */
    public static Optional<Fault> replyIn(Throwable thrown, Class<? extends Throwable> type) {
        return causes(thrown).filter(type::isInstance).map(Throwable::getMessage).filter(Objects::nonNull).findFirst().map(Fault::reply);
    }

    /** Makes the fault of a request that never left, because of what was thrown on the way to its server. */
    public static Fault notSent(Throwable thrown) {
        if (thrown instanceof Fault fault) {
            return new Fault(fault.getMessage(), fault.getCause(), fault.code, false, false);
        }
        boolean isFinal = causes(thrown).anyMatch(cause -> cause instanceof CertificateException || cause instanceof LinkageError);
        return new Fault(describe(thrown), thrown, isFinal ? FINAL : NO_CONNECTION, false, false);
    }

    /** Makes the fault of a request that was written, and whose connection then failed. */
    public static Fault lost(Throwable thrown) {
        return new Fault(describe(thrown), thrown, NO_CONNECTION, true, true);
    }

    /** Makes the fault of a request that went to a library which does not say whether it was written. */
    public static Fault unknown(Throwable thrown) {
        return new Fault(describe(thrown), thrown, NO_CONNECTION, true, false);
    }

    /** Makes the transient fault of a request that was not sent. */
    public static Fault notNow(String why) {
        return new Fault(why, null, NO_CONNECTION, false, false);
    }

    /** Makes the fault of a request that was not sent, and must not be tried again. */
    public static Fault never(String why) {
        return new Fault(why, null, FINAL, false, false);
    }

    /** Returns the fault that a future has failed with. Anything else, such as a reply of the wrong shape, is final. */
    public static Fault of(Throwable failure) {
        Throwable thrown = failure instanceof CompletionException || failure instanceof ExecutionException ? failure.getCause() : failure;
        return thrown instanceof Fault fault ? fault : new Fault(describe(thrown), thrown, FINAL, true, false);
    }

    private static String codeOf(String text) {
        if (PROXY_DOWN_REPLIES.contains(text) || text.startsWith("ERR max number of clients")) {
            return NO_CONNECTION;
        }
        if (PROXY_LOST_REPLIES.contains(text)) {
            return PROXY_LOST;
        }
        if (text.contains("to access a non local key")) {
            return NON_LOCAL;
        }
        if (text.contains("while the cluster is down")) {
            return "CLUSTERDOWN";
        }
        Matcher wrapped = WRAPPED_CODE.matcher(text);
        return wrapped.lookingAt() ? wrapped.group(1) : text.split(" ", 2)[0];
    }

    private static Stream<Throwable> causes(Throwable thrown) {
        return Stream.iterate(thrown, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES);
    }

    /** The outer exception of a library often says only "failed", and the innermost says why. */
    private static String describe(Throwable thrown) {
        Throwable root = causes(thrown).reduce(thrown, (outer, inner) -> inner);
        return root == thrown ? thrown.toString() : thrown.getMessage() + ": " + root;
    }

    /** Returns the first word of the server's reply, if there was one. */
    public String code() {
        return code;
    }

    /** Tells whether sending the request again could help. */
    public boolean isTransient() {
        return TRANSIENT_CODES.contains(code);
    }

    /** Tells whether the server may have changed something. */
    public boolean mayHaveRun() {
        return mayHaveRun;
    }

    /** Tells whether the request is known to have left, and neither its result nor a refusal came. */
    public boolean isUnanswered() {
        return unanswered;
    }

    /** Tells whether a server has sent this, and so can be reached. */
    public boolean isReply() {
        return !isUnreachable() && !code.equals(FINAL);
    }

    /** Tells whether no server could be reached. */
    public boolean isUnreachable() {
        return code.equals(NO_CONNECTION);
    }

    /**
     * Tells whether a script might run with fewer keys. An ACL may deny one, or its Cluster slot may be another than
     * the first key's, or be migrating. A full server refuses a new key, and a plain ERR may be a command that the
     * script was denied on it.
     */
    public boolean mayBeKeyRefusal() {
        return KEY_CODES.contains(code);
    }
}
