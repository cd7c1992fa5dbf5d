# Language, warnings, hardening and sanitizers for every target.

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

# Assertions guard our own invariants, so release builds keep them.
foreach(type RELEASE RELWITHDEBINFO MINSIZEREL)
  string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_${type} "${CMAKE_C_FLAGS_${type}}")
endforeach()

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 KEYHOLE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wvla
                    -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wundef
                    -fstack-protector-strong)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # Messages are cut to fit on purpose.
  add_compile_options(-Wno-format-truncation)
endif()
if(KEYHOLE_WERROR)
  add_compile_options(-Werror)
endif()
if(KEYHOLE_SANITIZE)
  add_compile_options(-fsanitize=${KEYHOLE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${KEYHOLE_SANITIZE})
endif()
if(KEYHOLE_SANITIZE MATCHES "address")
  add_compile_definitions(KEYHOLE_GUARDS_HEAP)
endif()

# The hot path crosses many small files. Test builds do without, since each test would link slowly.
if(NOT BUILD_TESTING AND NOT KEYHOLE_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION LANGUAGES C)
endif()
