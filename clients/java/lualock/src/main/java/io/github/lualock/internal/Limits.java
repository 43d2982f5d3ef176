package io.github.lualock.internal;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.regex.Pattern;

/** The limits on arguments, which are those of the Go client. */
public final class Limits {
    public static final Duration MIN_LEASE = Duration.ofMillis(10);

    private static final Duration MAX_LEASE = Duration.ofDays(30);
    private static final int MAX_LABEL_BYTES = 256;
    private static final Pattern PRINTABLE = Pattern.compile("[\\p{L}\\p{M}\\p{N}\\p{P}\\p{S}\\p{Zs}]*");

    private Limits() {
    }

    public static void demand(boolean ok, String rule, Object value) {
        if (!ok) {
            throw new IllegalArgumentException(rule + ", not " + value);
        }
    }

    public static Duration checkLease(String what, Duration lease) {
        demand(lease.compareTo(MIN_LEASE) >= 0 && lease.compareTo(MAX_LEASE) <= 0, what + " must be from 10 ms to 30 days", lease);
        return lease;
    }

    public static Duration checkMinHold(String what, Duration time) {
        demand(!time.isNegative() && time.compareTo(MAX_LEASE) <= 0, what + " must be from 0 to 30 days", time);
        return time;
    }

    public static String checkLabel(String label) {
        byte[] bytes = label.getBytes(StandardCharsets.UTF_8);
        boolean ok = bytes.length <= MAX_LABEL_BYTES && PRINTABLE.matcher(label).matches();
        demand(ok, "a label must be printable text of at most 256 bytes", Name.quote(bytes));
        return label;
    }
}
