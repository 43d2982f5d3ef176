import com.baomidou.lock.*;
import com.baomidou.lock.annotation.Lock4j;
import com.baomidou.lock.aop.LockInterceptor;
import com.baomidou.lock.executor.*;
import com.baomidou.lock.spring.boot.autoconfigure.Lock4jProperties;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.TimeUnit;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisException;
import org.redisson.config.Config;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.integration.redis.util.RedisLockRegistry;

/** Takes locks with the Java libraries on the port in args[0], and halts while it holds them. */
public class Keys {
  public static void main(String[] args) {
    try {
      hold(Integer.parseInt(args[0]));
    } catch (Throwable e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  static void hold(int port) throws Exception {
    var connections = new LettuceConnectionFactory("127.0.0.1", port);
    connections.afterPropertiesSet();
    var redisson = redisson(port, "default");

    var tenMinutes = Duration.ofMinutes(10);
    new RedisLockProvider(connections).lock(new LockConfiguration(Instant.now(), "nightly-report", tenMinutes, Duration.ZERO));
    new RedisLockProvider(connections, "prod", "cron").lock(new LockConfiguration(Instant.now(), "cleanup", tenMinutes, Duration.ZERO));

    new RedisLockRegistry(connections, "orders").obtain("42").lock();

    var templateExecutor = new RedisTemplateLockExecutor(new StringRedisTemplate(connections), new Lock4jProperties());
    payments(templateExecutor, "lock4j").pay("alice", 1);
    payments(templateExecutor, "shop").pay("bob", 2);
    payments(new RedissonLockExecutor(redisson), "lock4j").pay("carol", 3);

    redisson.getLock("lock:order:1").lock(10, TimeUnit.MINUTES);
    redisson.getLock("lock:order:2").lock();
    redisson.getSpinLock("lock:order:3").lock();
    for (String prefix : List.of("lock:", "lock:{eu}:")) {
      redisson.getReadWriteLock(prefix + "catalog").readLock().lock();
      redisson.getFencedLock(prefix + "ledger").lockAndGetToken();
      var fair = redisson.getFairLock(prefix + "printer");
      fair.lock();
      fair.lockAsync(77); // a waiter, under the id of another thread
    }
    redisson.getReadWriteLock("lock:prices").writeLock().lock();
    Thread.sleep(1000); // lets the waiters join their queues

    // Redisson deletes an unlock latch at once. This user may not run DEL, so the latch stays to be recorded.
    var held = redisson(port, "nodel").getLock("lock:order:4");
    held.lock();
    held.lock(); // Releasing an inner hold is the one unlock whose script needs no DEL.
    try {
      held.unlock();
    } catch (RedisException expected) {
      // the refused DEL
    }
  }

  static RedissonClient redisson(int port, String user) {
    var config = new Config().setUsername(user).setPassword("unused");
    config.useSingleServer().setAddress("redis://127.0.0.1:" + port);
    return Redisson.create(config);
  }

  public static class Payments {
    @Lock4j(name = "pay", keys = {"#p0", "#p1"}, autoRelease = false)
    public void pay(String user, int order) {}
  }

  /** Wires lock4j's annotation by hand, since it is the annotation that builds the key. */
  static Payments payments(LockExecutor<?> executor, String prefix) throws Exception {
    var properties = new Lock4jProperties();
    properties.setLockKeyPrefix(prefix);
    var template = new LockTemplate();
    template.setProperties(properties);
    template.setExecutors(List.of(executor));
    template.afterPropertiesSet();
    var interceptor = new LockInterceptor(template, List.of(new DefaultLockKeyBuilder(new DefaultListableBeanFactory())),
        List.of(new DefaultLockFailureStrategy()), properties);
    interceptor.afterPropertiesSet();
    var proxy = new ProxyFactory(new Payments());
    proxy.addAdvice(interceptor);
    return (Payments) proxy.getProxy(Payments.class.getClassLoader());
  }
}
