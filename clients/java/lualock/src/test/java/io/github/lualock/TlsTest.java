package io.github.lualock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.Gson;
import io.github.lualock.RedisTest.Task;
import io.github.lualock.jedis.JedisLockers;
import io.github.lualock.lettuce.LettuceLockers;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SslOptions;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;

/** Runs on a server, a Cluster or Sentinels that ask for a client certificate. The Sentinels also have a password. */
@Tag("deployment")
@Timeout(60)
class TlsTest {
    private record Deployment(String kind, List<String> addresses, String service, String sentinelPassword,
            String ca, String cert, String key) {
    }

    private final Deployment deployment = new Gson().fromJson(System.getenv("LUALOCK_TEST_DEPLOYMENT"), Deployment.class);

    @Test
    void everyConnectionHasTheClientsSettings() throws Exception {
        try (Locker locker = open(true)) {
            // In a Cluster these are on three masters.
            for (String name : List.of("a", "b", "c")) {
                Hold hold = locker.acquire(name);
                Task<Hold> next = new Task<>(() -> locker.acquire(name));
                RedisTest.eventually(() -> locker.inspect(name).waiters() == 1);
                hold.release();
                next.result().release();
                assertThat(locker.inspect(name).holders()).isEmpty();
            }
        }
    }

    @Test
    void aServerThatIsNotTrustedIsNamedAsTheCause() throws Exception {
        try (Locker locker = open(false)) {
            assertThatThrownBy(() -> locker.acquire("job")).isExactlyInstanceOf(LockException.class).hasMessageContaining("certif");
        }
    }

    private Locker open(boolean trusted) throws Exception {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        byte[] key = Base64.getMimeDecoder().decode(Files.readString(Path.of(deployment.key())).replaceAll("-----.*-----", ""));
        store.setKeyEntry("client", KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(key)), new char[0],
                new Certificate[] {read(deployment.cert())});
        store.setCertificateEntry("authority", read(deployment.ca()));
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(store, new char[0]);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(trusted ? store : null);
        return RedisTest.LIBRARY.equals("lettuce") ? onLettuce(keys, trust) : onJedis(keys, trust);
    }

    private static Certificate read(String file) throws Exception {
        try (InputStream in = Files.newInputStream(Path.of(file))) {
            return CertificateFactory.getInstance("X.509").generateCertificate(in);
        }
    }

    private Locker onLettuce(KeyManagerFactory keys, TrustManagerFactory trust) {
        ClusterClientOptions options =
                ClusterClientOptions.builder().sslOptions(SslOptions.builder().keyManager(keys).trustManager(trust).build()).build();
        List<RedisURI> uris = deployment.addresses().stream().map(address -> RedisURI.create("rediss://" + address)).toList();
        if (deployment.kind().equals("cluster")) {
            RedisClusterClient client = RedisClusterClient.create(uris);
            client.setOptions(options);
            return LettuceLockers.cluster(client, uris);
        }
        RedisClient client = RedisClient.create();
        client.setOptions(options);
        if (deployment.kind().equals("server")) {
            return LettuceLockers.create(client, uris.get(0));
        }
        RedisURI.Builder uri = RedisURI.builder().withSsl(true).withSentinelMasterId(deployment.service());
        uris.forEach(sentinel -> uri.withSentinel(
                RedisURI.builder(sentinel).withPassword(deployment.sentinelPassword().toCharArray()).build()));
        return LettuceLockers.create(client, uri.build());
    }

    private Locker onJedis(KeyManagerFactory keys, TrustManagerFactory trust) throws Exception {
        SSLContext tls = SSLContext.getInstance("TLS");
        tls.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        Supplier<DefaultJedisClientConfig.Builder> config =
                () -> DefaultJedisClientConfig.builder().ssl(true).sslSocketFactory(tls.getSocketFactory());
        Set<HostAndPort> servers = deployment.addresses().stream().map(HostAndPort::from).collect(Collectors.toSet());
        return switch (deployment.kind()) {
            case "cluster" -> JedisLockers.cluster(servers, config.get().build());
            case "server" -> JedisLockers.create(servers.iterator().next(), config.get().build());
            default -> JedisLockers.sentinel(deployment.service(), config.get().build(), servers,
                    config.get().password(deployment.sentinelPassword()).build());
        };
    }
}
