package io.github.lualock.internal;

import io.github.lualock.internal.wire.Script;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Objects;

/** The published scripts. The build copies them into the jar. */
public final class Scripts {
    static final Script ACQUIRE = load("acquire");
    static final Script EXTEND = load("extend");
    static final Script INSPECT = load("inspect");
    static final Script RELEASE = load("release");
    static final Script RESUME = load("resume");

    private Scripts() {
    }

    /**
     * Tells whether the script with this hash or source returns a number and not a list. Spring Data Redis needs to
     * know that before the call.
     */
    public static boolean answersANumber(byte[] hashOrSource) {
        return EXTEND.is(hashOrSource) || RELEASE.is(hashOrSource);
    }

    private static Script load(String verb) {
        String path = "/io/github/lualock/scripts/" + verb + ".lua";
        try (InputStream source = Objects.requireNonNull(Scripts.class.getResourceAsStream(path), path + " is missing from the jar")) {
            return new Script(source.readAllBytes());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
