file(GLOB_RECURSE daemon_sources CONFIGURE_DEPENDS *.c)
add_library(vb_daemon STATIC ${daemon_sources})
target_link_libraries(vb_daemon PUBLIC vb_shared vb_routing vb_mad vb_switching vb_transport vb_wire)
