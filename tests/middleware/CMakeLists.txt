# Programs that the end-to-end tests run on a fabric. They know nothing of Verbena.
find_package(MPI REQUIRED COMPONENTS C)
add_executable(mpi-check mpi_check.c)
target_link_libraries(mpi-check PRIVATE MPI::MPI_C)
