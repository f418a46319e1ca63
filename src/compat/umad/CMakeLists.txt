add_library(umad_dropin SHARED buffer.c devices.c names.c port.c registration.c transfer.c)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(umad_dropin PROPERTIES
  OUTPUT_NAME ibumad SOVERSION 3 LINK_DEPENDS ${version_script})
target_link_libraries(umad_dropin PRIVATE vb_fabric vb_mad)
target_link_options(umad_dropin PRIVATE
  -Wl,--version-script=${version_script} -Wl,-Bsymbolic-functions -Wl,-z,defs)
