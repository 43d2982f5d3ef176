/**
 * The client itself. Nothing here is part of the public API.
 *
 * <p>An acquire checks its arguments into {@code Terms} and makes a {@code Claim}, which owns the token and sends
 * every request for it. A {@code Wait} asks until the claim is granted, on the caller's thread. A {@code HoldState} then
 * keeps the deadline and renews, on the timer of {@code Background}. The rules that they follow are in
 * docs/protocol.md.
 */
package io.github.lualock.internal;
