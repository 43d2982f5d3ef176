package io.github.lualock.internal;

import java.util.UUID;
import java.util.regex.Pattern;

/** A token is a version 7 UUID, and perhaps a space and a label. */
final class Tokens {
    private static final int UUID_LENGTH = 36;
    // The time and the version digit.
    private static final int TIME_LENGTH = 15;
    private static final Pattern VERSION_7 = Pattern.compile("[\\da-f]{8}-[\\da-f]{4}-7[\\da-f]{3}-[\\da-f]{4}-[\\da-f]{12}");

    private Tokens() {
    }

    static String next(String label) {
        // Past its version digit, a version 4 UUID has the random and variant bits that version 7 needs.
        UUID random = UUID.randomUUID();
        long high = System.currentTimeMillis() << 16 | 0x7000 | random.getMostSignificantBits() & 0xfff;
        String uuid = new UUID(high, random.getLeastSignificantBits()).toString();
        return label.isEmpty() ? uuid : uuid + " " + label;
    }

    /** Returns a new token with the same time and label. */
    static String successor(String token) {
        return token.substring(0, TIME_LENGTH) + next("").substring(TIME_LENGTH) + token.substring(UUID_LENGTH);
    }

    static String uuidOf(String token) {
        return token.substring(0, UUID_LENGTH);
    }

    /** Tells whether a holder looks like a lualock client, whose release will wake the next waiter. */
    static boolean isOurs(String holder) {
        return VERSION_7.matcher(holder).lookingAt();
    }
}
