add_executable(unit-reduction reduction.c)
target_include_directories(unit-reduction PRIVATE ..)
target_link_libraries(unit-reduction PRIVATE vb_reduction vb_fabrics cmocka m)
add_test(NAME reduction COMMAND unit-reduction)
set_tests_properties(reduction PROPERTIES TIMEOUT 120)

# The tests copy the build, so these find the library from where they are.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
include_directories(${PROJECT_SOURCE_DIR}/include)
add_executable(sharp-member member.c)
target_link_libraries(sharp-member PRIVATE verbena-sharp)

# docs/sharp.md builds the example too; this puts it under the warnings and the lint.
add_executable(example-sharp-sum ${PROJECT_SOURCE_DIR}/examples/sharp_sum.c)
target_link_libraries(example-sharp-sum PRIVATE verbena-sharp)

add_executable(nccl-plugin-order nccl_order.c)

find_package(MPI REQUIRED COMPONENTS C)
add_executable(mpi-reductions mpi_reductions.c)
target_link_libraries(mpi-reductions PRIVATE MPI::MPI_C)
# The same as a plugin, whose MPI is private to it, as in Python.
add_library(mpi-reductions-module MODULE mpi_reductions.c)
set_target_properties(mpi-reductions-module PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
target_link_libraries(mpi-reductions-module PRIVATE MPI::MPI_C)
