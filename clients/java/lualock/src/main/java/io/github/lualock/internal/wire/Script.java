package io.github.lualock.internal.wire;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HexFormat;

/** A Lua script, and the hash by which a server knows it. */
public final class Script {
    private final byte[] source;
    private final byte[] sha;

    public Script(byte[] source) {
        this.source = source.clone();
        try {
            sha = Resp.words(HexFormat.of().formatHex(MessageDigest.getInstance("SHA-1").digest(source)))[0];
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    public boolean is(byte[] hashOrSource) {
        return Arrays.equals(hashOrSource, sha) || Arrays.equals(hashOrSource, source);
    }

    byte[][] command(boolean inFull, byte[][] keys, byte[][] args) {
        byte[][] head = inFull ? Resp.words("EVAL", source, keys.length) : Resp.words("EVALSHA", sha, keys.length);
        byte[][] command = new byte[head.length + keys.length + args.length][];
        System.arraycopy(head, 0, command, 0, head.length);
        System.arraycopy(keys, 0, command, head.length, keys.length);
        System.arraycopy(args, 0, command, head.length + keys.length, args.length);
        return command;
    }
}
