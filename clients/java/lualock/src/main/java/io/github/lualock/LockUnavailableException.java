package io.github.lualock;

/** Redis did not answer in time. The cause, if there is one, is the latest fault. */
public final class LockUnavailableException extends LockException {
    private static final long serialVersionUID = 1L;

    public LockUnavailableException(String message, Throwable cause) {
        super(message, cause);
    }
}
