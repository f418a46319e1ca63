# Direct verbs. The programs link the system's libmlx5, and tests/e2e/offloads/test_direct_verbs.py runs them
# under `verbena run`, which puts Verbena's in its place.
find_library(SYSTEM_LIBMLX5 mlx5 REQUIRED)

add_library(direct_fixture STATIC by_hand.c)
target_include_directories(direct_fixture PUBLIC ../conformance)
target_link_libraries(direct_fixture PUBLIC conformance_fixture ${SYSTEM_LIBMLX5})
foreach(topic completing features receiving sending tags)
  add_executable(direct-${topic} ${topic}.c)
  target_link_libraries(direct-${topic} PRIVATE direct_fixture)
endforeach()
target_compile_definitions(direct-features PRIVATE SYSTEM_LIBMLX5="${SYSTEM_LIBMLX5}")

set(example ${PROJECT_SOURCE_DIR}/examples/gpudirect-async)
add_executable(example-async-cpu ${example}/main.c ${example}/connection.c ${example}/cpu.c)
target_link_libraries(example-async-cpu PRIVATE rdmacm ibverbs ${SYSTEM_LIBMLX5})

add_executable(unit-wqe wqe.c ${PROJECT_SOURCE_DIR}/src/live/rings/wqe.c)
target_include_directories(unit-wqe PRIVATE ../unit)
target_link_libraries(unit-wqe PRIVATE vb_base cmocka)
add_test(NAME wqe COMMAND unit-wqe)
set_tests_properties(wqe PROPERTIES TIMEOUT 120)
