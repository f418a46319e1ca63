file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(vb_check STATIC ${sources})
target_link_libraries(vb_check PUBLIC vb_plan vb_routing vb_sim PRIVATE pthread)
