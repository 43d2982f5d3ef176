package io.github.lualock.internal.wire;

import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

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

    /** Reads a reply in which names and values alternate. */
    static Map<String, String> fields(Object reply) {
        List<?> words = list(reply);
        Map<String, String> fields = new HashMap<>();
        for (int i = 0; i + 1 < words.size(); i += 2) {
            fields.put(text(words.get(i)), text(words.get(i + 1)));
        }
        return fields;
    }
}
