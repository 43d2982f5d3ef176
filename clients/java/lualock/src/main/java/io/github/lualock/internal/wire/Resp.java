package io.github.lualock.internal.wire;

import java.nio.charset.StandardCharsets;
import java.util.List;

/** Makes the words of a command, and reads the parts of a reply. */
public final class Resp {
    private Resp() {
    }

    /** Leaves a {@code byte[]} as it is, and writes anything else as text in UTF-8. */
    public static byte[][] words(Object... values) {
        byte[][] words = new byte[values.length][];
        for (int i = 0; i < values.length; i++) {
            words[i] = values[i] instanceof byte[] bytes ? bytes : values[i].toString().getBytes(StandardCharsets.UTF_8);
        }
        return words;
    }

    public static String text(Object reply) {
        return reply instanceof byte[] bytes ? new String(bytes, StandardCharsets.UTF_8) : String.valueOf(reply);
    }

    public static long number(Object reply) {
        return (Long) reply;
    }

    public static List<?> list(Object reply) {
        return (List<?>) reply;
    }
}
