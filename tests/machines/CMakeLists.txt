foreach(name cipher cm_datagrams cm_protocol encapsulation)
  add_executable(machines-${name} ${name}.c)
  target_include_directories(machines-${name} PRIVATE ../unit)
  target_link_libraries(machines-${name} PRIVATE vb_cipher vb_daemon vb_tunnel cmocka)
  add_test(NAME machines-${name} COMMAND machines-${name})
endforeach()

# For tests/e2e/packets/test_cm_datagrams.py, which compares it with tshark.
add_executable(cm-tool cm_tool.c)
target_link_libraries(cm-tool PRIVATE vb_mad)
