package bench;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the libraries' versions from the names of their jars, since not all of them have one in their manifest. */
final class Versions {
    private Versions() {
    }

    static String describe() {
        return "Java %s, Lettuce %s, Jedis %s, Redisson %s, Spring Integration %s".formatted(
                System.getProperty("java.version"), of("lettuce-core"), of("jedis"), of("redisson"), of("spring-integration-redis"));
    }

    private static String of(String artifact) {
        Matcher jar = Pattern.compile("/" + artifact + "-(\\d+(\\.\\d+)*)[^/]*\\.jar").matcher(System.getProperty("java.class.path"));
        if (!jar.find()) {
            throw new IllegalStateException(artifact + " is not on the class path");
        }
        return jar.group(1);
    }
}
