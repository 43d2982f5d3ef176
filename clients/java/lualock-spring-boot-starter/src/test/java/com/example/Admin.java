package com.example;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/** Sends the commands that not every connection factory has, straight to the one server. */
final class Admin {
    private Admin() {
    }

    /** Returns the reply as it came. */
    static String run(String... words) {
        try (Socket socket = new Socket(System.getProperty("spring.data.redis.host"), Integer.getInteger("spring.data.redis.port"))) {
            socket.getOutputStream().write((String.join(" ", words) + "\r\nQUIT\r\n").getBytes(StandardCharsets.UTF_8));
            String reply = new String(socket.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            if (reply.startsWith("-")) {
                throw new IllegalStateException(reply);
            }
            return reply;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
