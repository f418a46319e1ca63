set(host ${PROJECT_SOURCE_DIR}/src/compat/host)
set(nvme ${PROJECT_SOURCE_DIR}/examples/nvme-of)
add_library(fuzz_targets OBJECT
  daemon.c files.c fuzz.c host.c nvme.c rings.c wire.c words.c workloads.c
  ../model/support.c ${PROJECT_SOURCE_DIR}/src/live/rings/wqe.c
  ${host}/net/devices.c ${host}/net/netlink_packet.c ${host}/net/nldev.c ${host}/net/rtnetlink.c
  ${host}/view.c
  ${nvme}/common/program.c ${nvme}/target/admin.c ${nvme}/target/controller.c
  ${nvme}/target/fabrics.c ${nvme}/target/namespace.c ${nvme}/target/queue.c)
set_source_files_properties(${nvme}/target/controller.c PROPERTIES
  COMPILE_DEFINITIONS note=unsaid_note)
target_compile_definitions(fuzz_targets PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(fuzz_targets PUBLIC
  transport_rig vb_cipher vb_daemon vb_debug vb_tunnel vb_ui cmocka)

if(VERBENA_FUZZ)
  add_executable(fuzz-guided libfuzzer.c)
  target_link_options(fuzz-guided PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-guided PRIVATE fuzz_targets)
endif()

add_executable(fuzz-briefly briefly.c)
target_link_libraries(fuzz-briefly PRIVATE fuzz_targets)
if(VERBENA_SANITIZE)
  add_test(NAME fuzz COMMAND fuzz-briefly)
  set_tests_properties(fuzz PROPERTIES TIMEOUT 300)
else()
  set_target_properties(fuzz_targets fuzz-briefly PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
