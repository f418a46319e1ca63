set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)

add_executable(baseline baseline.c)

add_executable(connections connections.c)
target_link_libraries(connections PRIVATE rdmacm ibverbs)

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_executable(mpi_timing mpi_timing.c)
  target_link_libraries(mpi_timing PRIVATE MPI::MPI_C)
endif()

add_executable(reduction_speed reduction_speed.c)
target_link_libraries(reduction_speed PRIVATE vb_reduction)
