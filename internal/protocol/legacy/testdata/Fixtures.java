// Prints what Java's serializer makes of some lock names and times. Run once, on OpenJDK 17:
//
//     java Fixtures.java > fixtures.json
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;

public class Fixtures {
    static final long TIME = 1500000000123L;

    static String serialized(Object value) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(value);
        }
        return quoted(bytes.toByteArray());
    }

    static String quoted(byte[] bytes) {
        return '"' + Base64.getEncoder().encodeToString(bytes) + '"';
    }

    public static void main(String[] args) throws IOException {
        List<String> names = new ArrayList<>(List.of(
            "lock:\u8ba2\u5355", "lock:caf\u00e9 1", "lock:\ud83d\udd12", "lock:a\0b", "lock:\ud55c", "lock:" + "x".repeat(300)));
        for (int i = 0; i < 50; i++) {
            names.add("lock:order:" + (1000 + i));
        }
        List<String> rows = new ArrayList<>();
        for (String name : names) {
            rows.add("  {\"plain\": " + quoted(name.getBytes(StandardCharsets.UTF_8)) + ", \"java\": " + serialized(name) + "}");
        }
        System.out.println("{\"millis\": " + TIME + ",");
        System.out.println(" \"long\": " + serialized(TIME) + ",");
        System.out.println(" \"string\": " + serialized(Long.toString(TIME)) + ",");
        System.out.println(" \"integer\": " + serialized(7) + ",");
        System.out.println(" \"names\": [\n" + String.join(",\n", rows) + "\n]}");
    }
}
