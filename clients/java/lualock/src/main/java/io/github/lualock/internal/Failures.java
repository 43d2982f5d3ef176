package io.github.lualock.internal;

import io.github.lualock.LockException;
import io.github.lualock.LockHeldException;
import io.github.lualock.LockLostException;
import io.github.lualock.LockUnavailableException;
import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Resp;

/** Builds the exceptions that users see. */
final class Failures {
    private Failures() {
    }

    /** The fault is the latest one, or null if Redis has been silent. */
    static LockException of(String verb, Name name, Fault fault) {
        String attempt = "cannot " + verb + " " + name + ": ";
        if (fault == null) {
            return new LockUnavailableException(attempt + "Redis did not answer in time", null);
        }
        return fault.isTransient()
                ? new LockUnavailableException(attempt + "Redis did not answer in time: " + fault.getMessage(), causeOf(fault))
                : new LockException(attempt + fault.getMessage(), causeOf(fault));
    }

    static LockHeldException held(Terms terms, Answer.Refusal refusal) {
        String holder = refusal.holder().length > 0 ? Name.quote(refusal.holder()) : "a key that is no lock";
        String lease = refusal.remaining() == Terms.FOREVER ? "and never expires" : "for " + refusal.remaining() + " ms more";
        String message = terms.name() + " is held by " + holder + " " + lease + explainLimits(terms, refusal.limit());
        return new LockHeldException(message, Resp.text(refusal.holder()));
    }

    /** Returns the end of the message for a shared request that met shared holds with another limit, and otherwise "". */
    private static String explainLimits(Terms terms, long found) {
        if (found < 0 || !terms.isShared()) {
            return "";
        }
        long asked = Long.parseLong(terms.limit());
        return found == asked ? ""
                : " as " + sharedKind(found) + ", and a request for " + sharedKind(asked) + " must wait until all those holders have gone";
    }

    private static String sharedKind(long limit) {
        return limit == 0 ? "a read lock with no limit" : "a semaphore with a limit of " + limit;
    }

    static LockLostException lost(Name name, String why, Fault fault) {
        return new LockLostException(name + " was lost: " + why, fault == null ? null : causeOf(fault));
    }

    static IllegalStateException closed() {
        return new IllegalStateException("the locker is closed");
    }

    private static Throwable causeOf(Fault fault) {
        return fault.getCause() == null ? fault : fault.getCause();
    }
}
