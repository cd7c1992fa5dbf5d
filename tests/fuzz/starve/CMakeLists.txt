add_executable(test_allocation_failures test_allocation_failures.c echo.c faults.c hooks.c lake.c)
target_link_libraries(test_allocation_failures PRIVATE keyhole_test_support)
foreach(function malloc calloc realloc reallocarray strdup arena_alloc arena_string arena_printf
                 params_add MHD_create_response_from_buffer MHD_create_response_from_callback
                 fetch_close cache_free timer_set log_line)
  target_link_options(test_allocation_failures PRIVATE LINKER:--wrap=${function})
endforeach()
add_test(NAME test_allocation_failures COMMAND test_allocation_failures)
# It is by far the longest, so it starts first and the others run beside it.
set_tests_properties(test_allocation_failures PROPERTIES COST 100)
