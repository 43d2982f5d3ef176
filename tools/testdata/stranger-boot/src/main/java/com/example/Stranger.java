package com.example;

import io.github.lualock.spring.Locked;
import java.io.IOException;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Holds the lock "job" while the command in its arguments runs. */
@SpringBootApplication
public class Stranger {
    @Locked("#name")
    public void run(String name, String[] command) throws IOException, InterruptedException {
        new ProcessBuilder(command).inheritIO().start().waitFor();
    }

    public static void main(String[] command) throws IOException, InterruptedException {
        try (ConfigurableApplicationContext app = SpringApplication.run(Stranger.class)) {
            app.getBean(Stranger.class).run("job", command);
        }
    }
}
