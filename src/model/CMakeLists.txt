add_library(vb_model STATIC catalog.c hostlist.c topology.c)
target_link_libraries(vb_model PUBLIC vb_base)
