package io.github.lualock;

/**
 * A lock could not be acquired, extended or released. This class itself is thrown, and not a subclass, when Redis
 * refuses a call or a login with an error that is not transient.
 */
public class LockException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public LockException(String message, Throwable cause) {
        super(message, cause);
    }
}
