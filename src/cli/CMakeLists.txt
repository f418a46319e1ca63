file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
add_executable(verbena ${cli_sources})
target_link_libraries(verbena PRIVATE vb_capture vb_daemon vb_sim vb_transport vb_fabrics jansson)
target_link_libraries(verbena PRIVATE vb_check vb_debug vb_plan vb_relay vb_ui)
