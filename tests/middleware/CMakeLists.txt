# Programs that the end-to-end tests run on a fabric. They know nothing of Verbena.
find_package(MPI REQUIRED COMPONENTS C)
add_executable(mpi-check mpi_check.c)
target_link_libraries(mpi-check PRIVATE MPI::MPI_C)
add_executable(example-ring ${PROJECT_SOURCE_DIR}/examples/ring.c)
target_link_libraries(example-ring PRIVATE MPI::MPI_C)

# It is slow to compile, and no test runs it under the sanitizers.
if(VERBENA_SANITIZE)
  return()
endif()

enable_language(CXX)
find_library(GLOO_LIBRARY gloo REQUIRED)
# The project's warnings include some that only C has.
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "prototypes$")
add_executable(gloo-all-reduce gloo_all_reduce.cc)
set_target_properties(gloo-all-reduce PROPERTIES COMPILE_OPTIONS "${options};-O0" CXX_STANDARD 17)
target_link_libraries(gloo-all-reduce PRIVATE ${GLOO_LIBRARY} ibverbs)
