file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(vb_plan STATIC ${sources})
target_link_libraries(vb_plan PUBLIC vb_fabrics vb_sim jansson m)
