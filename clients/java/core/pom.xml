<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>keyhole</groupId>
    <artifactId>keyhole-java</artifactId>
    <version>1</version>
  </parent>
  <artifactId>keyhole-core</artifactId>
  <description>
    Nearly everything. It is compiled against Hudi 1.1, and links against the other releases too.
  </description>

  <dependencies>
    <dependency>
      <groupId>org.apache.hudi</groupId>
      <artifactId>hudi-spark3.5-bundle_2.12</artifactId>
    </dependency>
  </dependencies>
</project>
