package io.github.lualock.spring;

import io.github.lualock.Locker;
import io.github.lualock.internal.RedisLocker;
import io.micrometer.core.instrument.MeterRegistry;
import net.javacrumbs.shedlock.core.LockProvider;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/**
 * Sets up the {@link Locker} bean and {@link Locked}. Define a {@code Locker} of your own to lock on another Redis.
 *
 * <p>This does not back off if there is no connection factory, since the methods would then run with no lock. The start fails.
 */
@AutoConfiguration
@EnableConfigurationProperties(LualockProperties.class)
@Import(LualockAutoConfiguration.Proxies.class)
public final class LualockAutoConfiguration {
    LualockAutoConfiguration() {
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static LockedMethods lualockMethods(ConfigurableListableBeanFactory beans) {
        return new LockedMethods(beans);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static LockedAdvisor lualockAdvisor(ConfigurableListableBeanFactory beans, LockedMethods lualockMethods) {
        return new LockedAdvisor(beans, lualockMethods);
    }

    @Bean
    static TransactionWatcher lualockTransactionWatcher() {
        return new TransactionWatcher();
    }

    /** Turns proxies on. Otherwise an application that has turned Boot's AOP off would run its methods with no lock. */
    static final class Proxies implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
        }
    }

    /** If there are several factories, Spring injects the primary one, or else the one with the parameter's name. */
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnMissingBean(Locker.class)
    static final class OnTheApplicationsRedis {
        @Bean
        RedisLocker lualockLocker(RedisConnectionFactory redisConnectionFactory) {
            return new RedisLocker(() -> FactoryRouters.open(redisConnectionFactory));
        }

        @Bean
        LockerLifecycle lualockLifecycle(RedisLocker locker, RedisConnectionFactory redisConnectionFactory, LualockProperties properties) {
            return new LockerLifecycle(locker, redisConnectionFactory, properties.getShutdownTimeout());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(MeterRegistry.class)
    static final class Metrics {
        @Bean
        SmartInitializingSingleton lualockMetrics(ObjectProvider<Locker> lockers, ObjectProvider<MeterRegistry> registries) {
            return () -> registries.ifUnique(registry -> {
                if (lockers.getIfUnique() instanceof RedisLocker locker) {
                    locker.observe(new LockMetrics(locker, registry));
                }
            });
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(LockProvider.class)
    static final class ShedLock {
        @Bean
        @ConditionalOnMissingBean(LockProvider.class)
        ShedLockProvider lualockLockProvider(Locker locker, LualockProperties properties) {
            return new ShedLockProvider(locker, properties.getLabel());
        }
    }
}
