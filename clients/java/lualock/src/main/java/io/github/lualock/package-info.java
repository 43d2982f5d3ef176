/**
 * Fair Redis locks. The name is the key, byte for byte, and every key expires.
 *
 * <p>Make a {@link io.github.lualock.Locker} with {@link io.github.lualock.lettuce.LettuceLockers} or
 * {@link io.github.lualock.jedis.JedisLockers}. It shares holders, queues and fences with every other lualock client.
 *
 * <p>A later release may add methods to the interfaces here, so implement them only in tests.
 */
package io.github.lualock;
