file(GLOB assets CONFIGURE_DEPENDS page/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/template.c)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${assets})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(vb_ui STATIC ${sources} ${embedded})
target_link_libraries(vb_ui PUBLIC vb_plan vb_shared vb_sim vb_transport jansson)
