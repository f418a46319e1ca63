add_library(vb_routing STATIC loops.c mesh.c paths.c ranks.c routing.c tables.c tree.c)
target_link_libraries(vb_routing PUBLIC vb_model)
