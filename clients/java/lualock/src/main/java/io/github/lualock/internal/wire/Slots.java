package io.github.lualock.internal.wire;

/** Works out a key's Cluster slot. */
final class Slots {
    static final int COUNT = 16_384;
    private static final int CRC16_POLYNOMIAL = 0x1021;

    private Slots() {
    }

    static int of(byte[] key) {
        // Only the hash tag counts if there is one: whatever is between the first "{" and the next "}", unless that is nothing.
        int open = indexOf(key, '{', 0);
        int close = indexOf(key, '}', open + 1);
        boolean hasTag = close < key.length && close > open + 1;
        return (hasTag ? crc16(key, open + 1, close) : crc16(key, 0, key.length)) % COUNT;
    }

    /** Returns at least the key's length if the byte is not there. */
    private static int indexOf(byte[] key, char wanted, int from) {
        int at = from;
        while (at < key.length && key[at] != wanted) {
            at++;
        }
        return at;
    }

    private static int crc16(byte[] bytes, int from, int to) {
        int crc = 0;
        for (int i = from; i < to; i++) {
            crc ^= (bytes[i] & 0xff) << 8;
            for (int bit = 0; bit < 8; bit++) {
                crc = (crc & 0x8000) == 0 ? crc << 1 : crc << 1 ^ CRC16_POLYNOMIAL;
            }
            crc &= 0xffff;
        }
        return crc;
    }
}
