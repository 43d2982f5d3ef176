<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.lualock</groupId>
    <artifactId>lualock-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>lualock</artifactId>
  <description>Fair Redis locks, on Lettuce or Jedis</description>

  <properties>
    <module.name>io.github.lualock</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.lettuce</groupId>
      <artifactId>lettuce-core</artifactId>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>redis.clients</groupId>
      <artifactId>jedis</artifactId>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-nop</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>newest</id>
      <dependencyManagement>
        <dependencies>
          <!-- It is newer than Boot's. -->
          <dependency>
            <groupId>io.lettuce</groupId>
            <artifactId>lettuce-core</artifactId>
            <version>7.9.0.RELEASE</version>
          </dependency>
        </dependencies>
      </dependencyManagement>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <executions>
          <execution>
            <id>published-scripts</id>
            <phase>process-resources</phase>
            <goals>
              <goal>copy-resources</goal>
            </goals>
            <configuration>
              <outputDirectory>${project.build.outputDirectory}/io/github/lualock/scripts</outputDirectory>
              <resources>
                <resource>
                  <directory>../../../scripts</directory>
                  <includes>
                    <include>acquire.lua</include>
                    <include>extend.lua</include>
                    <include>inspect.lua</include>
                    <include>release.lua</include>
                    <include>resume.lua</include>
                  </includes>
                </resource>
              </resources>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
