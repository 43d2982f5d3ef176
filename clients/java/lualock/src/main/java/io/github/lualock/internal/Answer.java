package io.github.lualock.internal;

import static io.github.lualock.internal.wire.Resp.number;

import io.github.lualock.internal.wire.Fault;
import java.util.List;

/** The outcome of one attempt to acquire a lock. */
sealed interface Answer {
    /** Reads the reply of acquire.lua with details. */
    static Answer of(List<?> reply, Moment sentAt) {
        if (number(reply.get(0)) == 1) {
            return new Grant(sentAt, number(reply.get(1)), number(reply.get(2)) == 1);
        }
        byte[] holder = (byte[]) reply.get(1);
        long remaining = number(reply.get(2));
        boolean unfinished = number(reply.get(5)) == 1 || holder.length == 0 && remaining == 0;
        return new Refusal(holder, remaining < 0 ? Terms.FOREVER : remaining, number(reply.get(3)) == 1, number(reply.get(4)) != 0,
                unfinished, number(reply.get(6)), number(reply.get(7)));
    }

    /**
     * The lock is ours.
     *
     * @param had the token held the lock before this request
     */
    record Grant(Moment sentAt, long fence, boolean had) implements Answer {
    }

    /**
     * Someone else has the lock.
     *
     * @param watch no other waiter will ask when the holder's lease ends, so this one must
     * @param unfinished the script spent its work on dead waiters, and must be called again at once
     * @param limit the limit of the present holds: 0 for a read lock, and -1 if they are not shared
     */
    record Refusal(byte[] holder, long remaining, boolean queued, boolean watch, boolean unfinished, long bytesRead, long limit)
            implements Answer {
    }

    /** The attempt failed with a transient fault, so another may succeed. */
    record Outage(Fault fault) implements Answer {
    }
}
