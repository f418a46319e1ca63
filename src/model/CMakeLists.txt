# This one is linked into users' processes, so it needs libc alone.
add_library(vb_model STATIC
  catalog.c graph.c hostlist.c name_index.c partitions.c port_names.c words.c)
target_link_libraries(vb_model PUBLIC vb_base)

file(GLOB sources CONFIGURE_DEPENDS design/*.c files/*.c export/*.c)
add_library(vb_fabrics STATIC load.c ${sources})
target_link_libraries(vb_fabrics PUBLIC vb_model PRIVATE yaml)
