package io.github.lualock.spring;

import io.github.lualock.internal.Scripts;
import io.github.lualock.internal.wire.Fault;
import io.github.lualock.internal.wire.Resp;
import io.github.lualock.internal.wire.Server;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.data.redis.connection.ClusterSlotHashUtil;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.ReturnType;

/**
 * A connection factory whose settings we cannot copy, such as Redisson's. This borrows a connection for each script, and leaves
 * the routing, the timeouts and any resending to the library behind the factory.
 *
 * <p>It asks the factory itself. A template or RedisConnectionUtils would use the connection that the thread has bound, and
 * inside a MULTI the script would only be queued.
 */
record FactoryServer(RedisConnectionFactory factory) implements Server, Server.Connection {
    private static final int FIRST_KEY = 3;

    @Override
    public Connection connect() {
        // Make the factory open its first connection now, so that this does not use up a request's time.
        borrow().close();
        return this;
    }

    @Override
    public Feed openFeed() {
        return new FactoryFeed(borrow());
    }

    @Override
    public boolean pipelines() {
        return false;
    }

    @Override
    public void exchange(List<byte[][]> commands, Consumer<Object> replies) {
        for (byte[][] command : commands) {
            Object reply;
            try (RedisConnection connection = borrow()) {
                reply = runScript(connection, command);
            }
            replies.accept(reply);
        }
    }

    private RedisConnection borrow() {
        try {
            return factory.getConnection();
        } catch (RuntimeException e) {
            throw Fault.notSent(DriverErrors.replyIn(e).<Throwable>map(fault -> fault).orElse(e));
        }
    }

    /** The command is EVAL or EVALSHA, the script, the number of keys, the keys and the arguments. */
    private static Object runScript(RedisConnection connection, byte[][] command) {
        int keys = Integer.parseInt(Resp.text(command[2]));
        byte[][] keysAndArgs = Arrays.copyOfRange(command, FIRST_KEY, command.length);
        // Each library refuses keys in different slots before it asks the server, and each in its own words. We check
        // first, and give the reply that Redis would.
        if (connection instanceof RedisClusterConnection && !ClusterSlotHashUtil.isSameSlotForAllKeys(Arrays.copyOf(keysAndArgs, keys))) {
            return Fault.reply("CROSSSLOT Keys in request don't hash to the same slot");
        }
        ReturnType type = Scripts.answersANumber(command[1]) ? ReturnType.INTEGER : ReturnType.MULTI;
        try {
            return Resp.text(command[0]).equals("EVAL")
                    ? connection.scriptingCommands().eval(command[1], type, keys, keysAndArgs)
                    : connection.scriptingCommands().evalSha(Resp.text(command[1]), type, keys, keysAndArgs);
        } catch (RuntimeException e) {
            return DriverErrors.replyIn(e).orElseGet(() -> Fault.unknown(e));
        }
    }

    @Override
    public boolean isUsable() {
        return true;
    }

    @Override
    public void close() {
        // Each borrowed connection has been given back already.
    }
}
