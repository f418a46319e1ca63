file(GLOB fabric_sources CONFIGURE_DEPENDS fabric/*.c)
add_library(vb_fabric STATIC ${fabric_sources})
target_link_libraries(vb_fabric PUBLIC vb_model)

file(GLOB shared_sources CONFIGURE_DEPENDS shared/*.c)
add_library(vb_shared STATIC ${shared_sources})
target_link_libraries(vb_shared PUBLIC vb_fabric)

add_library(vb_tunnel STATIC tunnel/arrivals.c tunnel/departures.c tunnel/loan.c)
target_link_libraries(vb_tunnel PUBLIC vb_shared vb_wire)

file(GLOB adapter_sources CONFIGURE_DEPENDS
  adapter/*.c memory/*.c memory/gpu/*.c packet/*.c process/*.c rings/*.c)
add_library(vb_adapter STATIC ${adapter_sources})
# Packing small structs into vectors makes their loads wait for the stores that filled them.
target_compile_options(vb_adapter PRIVATE -fno-tree-slp-vectorize)
target_link_libraries(vb_adapter PUBLIC vb_shared vb_switching vb_transport vb_tunnel)
