add_library(vb_fabric STATIC fabric/address.c fabric/control.c fabric/directory.c fabric/state.c)
target_link_libraries(vb_fabric PUBLIC vb_model)

add_library(vb_shared STATIC shared/arena.c shared/claims.c shared/counters.c shared/reclaim.c)
target_link_libraries(vb_shared PUBLIC vb_fabric)
