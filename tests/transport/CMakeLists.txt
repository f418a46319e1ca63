foreach(name hostile_channel hostile_packets rules frames)
  add_executable(transport-${name} ${name}.c)
  target_include_directories(transport-${name} PRIVATE ../unit)
  target_link_libraries(transport-${name} PRIVATE transport_rig cmocka)
  add_test(NAME transport-${name} COMMAND transport-${name})
  set_tests_properties(transport-${name} PROPERTIES TIMEOUT 300)
endforeach()

add_library(transport_rig STATIC rig.c channel.c)
target_include_directories(transport_rig PRIVATE ../unit)
target_link_libraries(transport_rig PUBLIC vb_transport vb_switching vb_wire)

# For tests/e2e/packets/test_frames.py, which compares it with tshark and scapy.
add_executable(frame-tool frame_tool.c)
target_link_libraries(frame-tool PRIVATE transport_rig cmocka)
target_include_directories(frame-tool PRIVATE ../unit)
