package io.github.lualock;

/** A lock could not be taken, kept or freed. It is thrown as it is when Redis refuses a call or a login for good. */
public class LockException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public LockException(String message, Throwable cause) {
        super(message, cause);
    }
}
