package io.github.lualock;

/** A wait ended with the lock still held. */
public final class LockHeldException extends LockException {
    private static final long serialVersionUID = 1L;

    private final String holder;

    public LockHeldException(String message, String holder) {
        super(message, null);
        this.holder = holder;
    }

    /** Returns the holder's token, as {@link LockState.Holder#token()} does. */
    public String holder() {
        return holder;
    }
}
