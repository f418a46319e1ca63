add_executable(rdmacm-handshake handshake.c)
target_link_libraries(rdmacm-handshake PRIVATE vb_handshake cmocka)
add_test(NAME rdmacm-handshake COMMAND rdmacm-handshake)

# tests/e2e/verbs/test_rdmacm.py runs the rest on a fabric. They link our library, not the system's,
# which may lack the newest calls.
add_library(rdmacm_support STATIC support.c)
target_link_libraries(rdmacm_support PUBLIC rdmacm_dropin ibverbs_dropin vb_fabric cmocka)

foreach(topic addresses channels connections datagrams removal rsockets)
  add_executable(rdmacm-${topic} ${topic}.c)
  target_link_libraries(rdmacm-${topic} PRIVATE rdmacm_support)
endforeach()

add_executable(rdmacm-churn ${PROJECT_SOURCE_DIR}/bench/connections.c)
target_link_libraries(rdmacm-churn PRIVATE rdmacm ibverbs)

add_executable(rdmacm-iser-login iser_login.c)
target_link_libraries(rdmacm-iser-login PRIVATE rdmacm_support)
