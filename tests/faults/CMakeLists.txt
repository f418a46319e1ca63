add_executable(live-faults live_faults.c)
target_include_directories(live-faults PRIVATE ../conformance)
target_link_libraries(live-faults PRIVATE conformance_fixture)
