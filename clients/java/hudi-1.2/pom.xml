<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>keyhole</groupId>
    <artifactId>keyhole-java</artifactId>
    <version>1</version>
  </parent>
  <artifactId>keyhole-hudi-1.2</artifactId>
  <description>The signatures that Hudi 1.2 changed</description>

  <dependencies>
    <dependency>
      <groupId>keyhole</groupId>
      <artifactId>keyhole-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hudi</groupId>
      <artifactId>hudi-spark3.5-bundle_2.12</artifactId>
      <version>1.2.0</version>
    </dependency>
  </dependencies>
</project>
