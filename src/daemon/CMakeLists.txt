add_library(vb_daemon STATIC bring_up.c folder.c lifetime.c server.c)
target_link_libraries(vb_daemon PUBLIC vb_shared)
