package io.github.lualock;

/** A hold ended before its release, so its work may have overlapped with another holder's. */
public final class LockLostException extends LockException {
    private static final long serialVersionUID = 1L;

    public LockLostException(String message, Throwable cause) {
        super(message, cause);
    }
}
