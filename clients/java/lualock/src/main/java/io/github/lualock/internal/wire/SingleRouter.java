package io.github.lualock.internal.wire;

/** Sends everything to one server. */
final class SingleRouter implements Router {
    private final Link link;

    SingleRouter(Server server) {
        link = new Link("redis", server);
    }

    @Override
    public void send(Request request) {
        link.send(request);
    }

    @Override
    public Server serverFor(byte[] key) {
        return link.server();
    }

    @Override
    public void close() {
        link.close();
    }
}
