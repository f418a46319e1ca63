file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/kv-cache/*.c)
add_executable(example-kv-cache ${sources})
target_link_libraries(example-kv-cache PRIVATE ucp ucs ${CMAKE_DL_LIBS})
