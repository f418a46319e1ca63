add_library(host_plugin MODULE plugin.c)
set_target_properties(host_plugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/plugins)

add_executable(host_loader loader.c)
set_target_properties(host_loader PROPERTIES BUILD_RPATH "$ORIGIN/plugins")
target_link_options(host_loader PRIVATE -Wl,--enable-new-dtags)

add_executable(host_calls calls.c)
target_link_libraries(host_calls PRIVATE cmocka)

add_executable(hostlist_test hostlist_test.c)
target_link_libraries(hostlist_test PRIVATE vb_model cmocka)
add_test(NAME hostlist COMMAND hostlist_test)

set(host ${PROJECT_SOURCE_DIR}/src/compat/host)
add_executable(rtnetlink_test
  rtnetlink_test.c ${host}/net/devices.c ${host}/net/netlink_packet.c
  ${host}/net/rtnetlink.c ${host}/view.c)
target_link_libraries(rtnetlink_test PRIVATE vb_fabric cmocka)
add_test(NAME rtnetlink COMMAND rtnetlink_test)
