/**
 * Gets a command to the right server, and tells what became of it. It knows nothing of locks, and it is not part of
 * the public API.
 *
 * <p>A {@link io.github.lualock.internal.wire.Router} picks the {@code Link} for a key. The link's thread writes the
 * requests to a {@link io.github.lualock.internal.wire.Server}, which an adapter implements on a Redis library.
 * So no thread of the user ever waits on a socket, and an interrupt can break no connection.
 */
package io.github.lualock.internal.wire;
