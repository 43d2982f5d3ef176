package io.github.lualock.internal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.Objects;

/** A lock's name, which is its key. */
final class Name {
    private static final int MAX_BYTES = 4096;
    private static final int MAX_QUOTED_BYTES = 200;

    private final byte[] key;
    // It is worked out once, because every acquire and release needs it.
    private final byte[] queueKey;

    private Name(byte[] key) {
        Limits.demand(key.length >= 1 && key.length <= MAX_BYTES, "a lock's name must be 1 to 4096 bytes", key.length);
        this.key = key;
        queueKey = companion("queue");
    }

    static Name of(byte[] name) {
        return new Name(Objects.requireNonNull(name, "the lock's name is null").clone());
    }

    static Name of(String name) {
        // Every lone surrogate encodes as "?", which would give two names one key.
        if (hasLoneSurrogate(Objects.requireNonNull(name, "the lock's name is null"))) {
            throw new IllegalArgumentException("a lock's name must be well-formed text, and this one has half a surrogate pair");
        }
        return new Name(name.getBytes(UTF_8));
    }

    private static boolean hasLoneSurrogate(String text) {
        int i = 0;
        while (i < text.length()) {
            // A whole pair gives one code point, which is above the surrogates.
            int c = text.codePointAt(i);
            if (c >= Character.MIN_SURROGATE && c <= Character.MAX_SURROGATE) {
                return true;
            }
            i += Character.charCount(c);
        }
        return false;
    }

    /** Returns the bytes as text that is safe in a log. */
    static String quote(byte[] bytes) {
        StringBuilder quoted = new StringBuilder("\"");
        new String(bytes, 0, Math.min(bytes.length, MAX_QUOTED_BYTES), UTF_8).codePoints().forEach(c -> {
            switch (Character.getType(c)) {
                case Character.CONTROL, Character.FORMAT, Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR ->
                        quoted.append(String.format("\\u%04x", c));
                default -> quoted.append(c == '"' || c == '\\' ? "\\" : "").appendCodePoint(c);
            }
        });
        return quoted.append(bytes.length > MAX_QUOTED_BYTES ? "\"..." : "\"").toString();
    }

    byte[] key() {
        return key;
    }

    byte[] queueKey() {
        return queueKey;
    }

    byte[] fenceKey() {
        return companion("fence");
    }

    private byte[] companion(String kind) {
        // In Latin-1 each byte is one character, so any bytes come through unchanged.
        String name = new String(key, ISO_8859_1);
        String tag = name.contains("{") || name.contains("}") ? "" : "{" + name + "}";
        return (name + ":lualock:" + kind + tag).getBytes(ISO_8859_1);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Name name && Arrays.equals(key, name.key);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(key);
    }

    @Override
    public String toString() {
        return "lock " + quote(key);
    }
}
