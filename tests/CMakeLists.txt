pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Each unit/**/test_NAME.c is a program; unit/support/ holds what they share.
file(GLOB support CONFIGURE_DEPENDS unit/support/*.c)
add_library(keyhole_test_support STATIC ${support})
target_link_libraries(keyhole_test_support PUBLIC keyhole_cli PkgConfig::cmocka)
target_compile_definitions(keyhole_test_support
                           PRIVATE DEFAULT_DATA_DIR="${PROJECT_SOURCE_DIR}/../shared/data")

file(GLOB_RECURSE tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE keyhole_test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_subdirectory(fuzz)
