# The programs load libcuda.so.1 at run time: NVIDIA's for `make test-gpu`, and this one in CI.
add_library(stand_in_cuda SHARED stand_in_cuda.c)
set_target_properties(stand_in_cuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stand-in)
target_compile_options(stand_in_cuda PRIVATE -Wno-missing-prototypes)

add_library(gpu_fixture STATIC blocks.c)
target_include_directories(gpu_fixture PUBLIC ../conformance)
target_link_libraries(gpu_fixture PUBLIC conformance_fixture)

foreach(program gpudirect kernels nccl_calls bandwidth)
  add_executable(gpu-${program} ${program}.c)
  target_link_libraries(gpu-${program} PRIVATE gpu_fixture)
endforeach()
