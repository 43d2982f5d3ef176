package io.github.lualock.spring;

import io.github.lualock.internal.wire.Fault;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import org.springframework.core.NestedExceptionUtils;

/** Finds Redis's error reply in an exception from a connection factory, whichever library is behind it. */
final class DriverErrors {
    // A library's own messages are sentences. A reply starts with a word in capitals, except for those of Envoy.
    private static final Pattern REPLY = Pattern.compile("[A-Z]{3,} |(no )?upstream ");
    // Redisson adds its channel and the whole command to the server's text.
    private static final Pattern APPENDIX = Pattern.compile("\\. channel: .*", Pattern.DOTALL);

    private DriverErrors() {
    }

    static Optional<Fault> replyIn(RuntimeException thrown) {
        String text = Objects.toString(NestedExceptionUtils.getMostSpecificCause(thrown).getMessage(), "")
                // Redisson cuts the first word off this one reply.
                .replaceFirst("^command not allowed when used memory", "OOM $0");
        // A redirect reaches us only when the library has used up its own attempts. We treat it as a transient fault
        // and not as a reply, because the slot may have settled by the next try.
        boolean isReply = REPLY.matcher(text).lookingAt() && !text.startsWith("MOVED ") && !text.startsWith("ASK ");
        return isReply ? Optional.of(Fault.reply(APPENDIX.matcher(text).replaceFirst(""))) : Optional.empty();
    }
}
