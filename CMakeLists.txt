cmake_minimum_required(VERSION 3.21)
project(keyhole VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "S3 read proxy that seeks Hudi metadata HFiles by key and meters every request")

option(BUILD_TESTING "Build the tests" ON)
option(KEYHOLE_WERROR "Treat warnings as errors" OFF)
set(KEYHOLE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Layers.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(BZip2 REQUIRED)
foreach(requirement libisal zlib libzstd snappy liblz4 libxxhash jansson expat libcrypto>=3.0.0
                    libcurl>=7.80.0 libmicrohttpd>=0.9.75)
  string(REGEX REPLACE ">=.*" "" package ${requirement})
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${requirement})
endforeach()

# Each layer links only to those above it.
keyhole_layer(base PkgConfig::libxxhash Threads::Threads m)
keyhole_layer(coalesce keyhole_base)
keyhole_layer(seek keyhole_base PkgConfig::libisal PkgConfig::zlib PkgConfig::libzstd PkgConfig::snappy
              PkgConfig::liblz4 BZip2::BZip2 PkgConfig::jansson)
keyhole_layer(lake keyhole_seek PkgConfig::libcrypto)
keyhole_layer(meter keyhole_coalesce)
keyhole_layer(audit keyhole_meter keyhole_lake)
keyhole_layer(proxy keyhole_audit PkgConfig::libmicrohttpd PkgConfig::libcurl
              PkgConfig::expat)
keyhole_layer(cli keyhole_proxy)
keyhole_list_commands()

add_executable(keyhole cli/main.c)
target_link_libraries(keyhole PRIVATE keyhole_cli)
include(cmake/Packaging.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
