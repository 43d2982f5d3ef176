package io.github.lualock.internal.lettuce;

import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.CommandOutput;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** Takes a reply of any shape, which none of Lettuce's own outputs does. A map becomes a list of its keys and values. */
final class ReplyOutput extends CommandOutput<byte[], byte[], Object> {
    private record OpenList(List<Object> items, int size) {
    }

    private final Deque<OpenList> open = new ArrayDeque<>();

    ReplyOutput() {
        super(ByteArrayCodec.INSTANCE, null);
    }

    @Override
    public void set(ByteBuffer bytes) {
        add(bytes == null ? null : codec.decodeValue(bytes));
    }

    @Override
    public void set(long number) {
        add(number);
    }

    @Override
    public void multi(int size) {
        List<Object> items = size < 0 ? null : new ArrayList<>();
        add(items);
        if (size > 0) {
            open.push(new OpenList(items, size));
        }
    }

    private void add(Object value) {
        OpenList parent = open.peek();
        if (parent == null) {
            output = value;
            return;
        }
        parent.items().add(value);
        if (parent.items().size() == parent.size()) {
            open.pop();
        }
    }
}
