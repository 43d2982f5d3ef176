<?xml version="1.0" encoding="UTF-8"?>
<!-- Only lists the libraries that Keys.java and Names.java run. generate.sh turns it into a class path. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>fixtures</groupId>
  <artifactId>fixtures</artifactId>
  <version>0</version>

  <dependencyManagement>
    <dependencies>
      <!-- Pins every dependency that has no version below. -->
      <dependency>
        <groupId>org.springframework.boot</groupId><artifactId>spring-boot-dependencies</artifactId><version>4.2.1</version>
        <type>pom</type><scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency><groupId>org.springframework.data</groupId><artifactId>spring-data-redis</artifactId></dependency>
    <dependency><groupId>org.springframework.integration</groupId><artifactId>spring-integration-redis</artifactId></dependency>
    <dependency><groupId>org.springframework</groupId><artifactId>spring-oxm</artifactId></dependency>
    <dependency><groupId>io.lettuce</groupId><artifactId>lettuce-core</artifactId></dependency>
    <dependency><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId></dependency>
    <dependency><groupId>tools.jackson.core</groupId><artifactId>jackson-databind</artifactId></dependency>
    <dependency><groupId>com.thoughtworks.xstream</groupId><artifactId>xstream</artifactId><version>1.4.21</version></dependency>
    <dependency><groupId>org.redisson</groupId><artifactId>redisson</artifactId><version>4.8.0</version></dependency>
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId><artifactId>shedlock-provider-redis-spring</artifactId><version>7.10.1</version>
    </dependency>
    <dependency>
      <groupId>com.baomidou</groupId><artifactId>lock4j-redis-template-spring-boot-starter</artifactId><version>2.2.7</version>
    </dependency>
    <dependency>
      <groupId>com.baomidou</groupId><artifactId>lock4j-redisson-spring-boot-starter</artifactId><version>2.2.7</version>
      <exclusions>
        <exclusion><groupId>org.redisson</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
