package io.github.lualock.spring;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;

/** The starter's settings. The connection is that of {@code spring.data.redis}. */
@ConfigurationProperties("lualock")
public class LualockProperties {
    /** Lease of a method that has the annotation Locked and no ttl of its own. It is renewed while the method runs. */
    private Duration ttl = Duration.ofSeconds(30);

    /** Longest wait of a method that has the annotation Locked and no maxWait of its own. 0 tries once. */
    private Duration maxWait = Duration.ofSeconds(30);

    /** Text that operators see beside the token of an annotated method or a ShedLock job, such as the host's name. */
    private String label = "";

    /** How long the shutdown waits for holders to release their locks. Let it cover any task that an executor awaits. */
    private Duration shutdownTimeout = Duration.ofSeconds(5);

    public Duration getTtl() {
        return ttl;
    }

    public void setTtl(Duration ttl) {
        this.ttl = ttl;
    }

    public Duration getMaxWait() {
        return maxWait;
    }

    public void setMaxWait(Duration maxWait) {
        this.maxWait = maxWait;
    }

    public String getLabel() {
        return label;
    }

    public void setLabel(String label) {
        this.label = label;
    }

    public Duration getShutdownTimeout() {
        return shutdownTimeout;
    }

    public void setShutdownTimeout(Duration shutdownTimeout) {
        this.shutdownTimeout = shutdownTimeout;
    }
}
