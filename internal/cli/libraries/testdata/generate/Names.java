import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.springframework.data.redis.serializer.*;
import org.springframework.oxm.xstream.XStreamMarshaller;

/** Prints, one JSON object a line, the key that each of Spring Data Redis's serializers makes of a lock name. */
@SuppressWarnings("removal") // The Jackson 2 serializers are deprecated, but the keys that they wrote are still around.
public class Names {
  public static void main(String[] args) {
    var xstream = new XStreamMarshaller();
    xstream.afterPropertiesSet();

    Map<String, Function<String, byte[]>> serializers = new LinkedHashMap<>();
    serializers.put("StringRedisSerializer", new StringRedisSerializer()::serialize);
    serializers.put("GenericToStringSerializer", new GenericToStringSerializer<>(String.class)::serialize);
    serializers.put("JdkSerializationRedisSerializer", new JdkSerializationRedisSerializer()::serialize);
    serializers.put("JdkSerializationRedisSerializer(byte[])", n -> new JdkSerializationRedisSerializer().serialize(n.getBytes(UTF_8)));
    serializers.put("GenericJackson2JsonRedisSerializer", new GenericJackson2JsonRedisSerializer()::serialize);
    serializers.put("Jackson2JsonRedisSerializer", new Jackson2JsonRedisSerializer<>(String.class)::serialize);
    serializers.put("GenericJacksonJsonRedisSerializer", GenericJacksonJsonRedisSerializer.builder().build()::serialize);
    serializers.put("JacksonJsonRedisSerializer", new JacksonJsonRedisSerializer<>(String.class)::serialize);
    serializers.put("OxmSerializer(XStreamMarshaller)", new OxmSerializer(xstream, xstream)::serialize);

    var names = List.of("lock:order:1", "lock:订单", "lock:café 1", "lock:🔒", "lock:a\"b\\c", "lock:a\tb\nc", "lock:<a>&'b'/c");
    var base64 = Base64.getEncoder();
    serializers.forEach((serializer, serialize) -> {
      for (String name : names) {
        System.out.printf("{\"serializer\": \"%s\", \"plain\": \"%s\", \"key\": \"%s\"}%n",
            serializer, base64.encodeToString(name.getBytes(UTF_8)), base64.encodeToString(serialize.apply(name)));
      }
    });
  }
}
