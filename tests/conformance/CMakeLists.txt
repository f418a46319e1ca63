# One program for each topic. They link the system's libibverbs, and tests/e2e/verbs/test_conformance.py
# runs them under `verbena run`, which puts Verbena's in its place.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_library(SYSTEM_LIBIBVERBS ibverbs REQUIRED)
find_library(SYSTEM_LIBMLX5 mlx5 REQUIRED)

add_library(conformance_runner STATIC fixture/memory.c fixture/runner.c fixture/team.c)
target_link_libraries(conformance_runner PUBLIC ${CMOCKA_LIBRARY})

add_library(conformance_fixture STATIC fixture/device.c fixture/end.c fixture/traffic.c)
target_link_libraries(conformance_fixture PUBLIC conformance_runner ${SYSTEM_LIBIBVERBS})

file(GLOB topics CONFIGURE_DEPENDS *.c)
foreach(source ${topics})
  get_filename_component(topic ${source} NAME_WE)
  add_executable(conformance-${topic} ${source})
  if(topic STREQUAL "loading")
    target_compile_definitions(conformance-${topic} PRIVATE SYSTEM_LIBIBVERBS="${SYSTEM_LIBIBVERBS}")
    target_link_libraries(conformance-${topic} PRIVATE conformance_runner)
  else()
    target_link_libraries(conformance-${topic} PRIVATE conformance_fixture)
  endif()
endforeach()
target_link_libraries(conformance-dynamic_connections PRIVATE ${SYSTEM_LIBMLX5})
target_link_libraries(conformance-out_of_order PRIVATE ${SYSTEM_LIBMLX5})
