file(GLOB sources CONFIGURE_DEPENDS
  *.c collectives/*.c core/*.c flow/*.c packet/*.c report/*.c workloads/*.c)
add_library(vb_sim STATIC ${sources})
target_link_libraries(vb_sim PUBLIC vb_congestion vb_fabrics jansson
                             PRIVATE vb_reduction vb_routing vb_transport m pthread)

# Loaded only under mpirun, so that nothing else needs MPI.
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_library(verbena-mpi MODULE mpi/peers.c)
  target_link_libraries(verbena-mpi PRIVATE MPI::MPI_C)
endif()
