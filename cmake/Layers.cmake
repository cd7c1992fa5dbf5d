# keyhole_layer(FOLDER LIBRARY...) builds every C file under FOLDER as keyhole_FOLDER.
function(keyhole_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(keyhole_${folder} STATIC ${sources})
  target_include_directories(keyhole_${folder} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  target_link_libraries(keyhole_${folder} PUBLIC ${ARGN})
endfunction()

# Writes commands.inc, a COMMAND(name) line for each cli/commands/name.c.
function(keyhole_list_commands)
  file(GLOB files CONFIGURE_DEPENDS cli/commands/*.c)
  set(lines "")
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    string(APPEND lines "COMMAND(${name})\n")
  endforeach()
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/commands.inc CONTENT "${lines}")
endfunction()
