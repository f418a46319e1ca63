add_library(host_plugin MODULE plugin.c)
set_target_properties(host_plugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/plugins)

add_executable(host_loader loader.c)
set_target_properties(host_loader PROPERTIES BUILD_RPATH "$ORIGIN/plugins")
target_link_options(host_loader PRIVATE -Wl,--enable-new-dtags)
