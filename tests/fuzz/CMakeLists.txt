add_subdirectory(starve)

# Each fuzz_NAME.c is a libFuzzer program. The script `run` has the compiler and flags they need.
if(NOT KEYHOLE_FUZZ)
  return()
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(keyhole_fuzz_support STATIC ${support})
target_link_libraries(keyhole_fuzz_support PUBLIC keyhole_test_support)
# support/wrap.c explains the wrapped functions. Hash tables are seeded from an address, so a run
# repeats only if the program always loads at the same one.
target_link_options(keyhole_fuzz_support INTERFACE -fsanitize=fuzzer -no-pie
                    LINKER:-u,LLVMFuzzerTestOneInput,-u,__wrap_arena_alloc
                    LINKER:--wrap=arena_alloc,--wrap=arena_string,--wrap=crc32_iscsi
                    LINKER:--wrap=arena_clear,--wrap=reuse_new)

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE keyhole_fuzz_support)
endforeach()
