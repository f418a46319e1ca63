# The programs of tests/e2e/faults/test_chaos.py.
find_library(SYSTEM_LIBIBVERBS ibverbs REQUIRED)

add_executable(chaos-peer peer.c sabotage.c session.c traffic.c)
target_link_libraries(chaos-peer PRIVATE ${SYSTEM_LIBIBVERBS})

foreach(program arena scribbler)
  add_executable(chaos-${program} ${program}.c member.c)
  target_link_libraries(chaos-${program} PRIVATE vb_shared vb_mad)
endforeach()

add_executable(chaos-unmapping unmapping.c)
target_link_libraries(chaos-unmapping PRIVATE conformance_fixture)

# All that `make races` builds, for tests/e2e/faults/test_races.py.
add_custom_target(threaded)
add_dependencies(threaded ibverbs_dropin rdmacm-channels rdmacm-rsockets
                 conformance-threads conformance-completions
                 conformance-neighbours chaos-unmapping unit-base unit-completion_ring)
