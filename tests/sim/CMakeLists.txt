set(units ordering sharing)
# It links the whole simulator, which link-time optimization would compile once more.
if(VERBENA_SANITIZE OR NOT VERBENA_LTO)
  list(APPEND units hostile_files)
endif()

foreach(unit ${units})
  add_executable(sim-${unit} ${unit}.c)
  target_link_libraries(sim-${unit} PRIVATE vb_sim cmocka m)
  add_test(NAME sim_${unit} COMMAND sim-${unit})
  set_tests_properties(sim_${unit} PROPERTIES TIMEOUT 120)
endforeach()

# Its script builds the example plugin too; this puts it under the warnings and the lint.
add_library(example-aimd MODULE ${PROJECT_SOURCE_DIR}/examples/sim/aimd.c)
target_include_directories(example-aimd PRIVATE ${PROJECT_SOURCE_DIR}/include)
