include(refused.cmake)

# Each release of rdma-core has its own private version, which its providers ask for by number.
set(PRIVATE_VERSIONS "")
foreach(release RANGE 22 99)
  string(APPEND PRIVATE_VERSIONS "IBVERBS_PRIVATE_${release} {};\n")
  list(APPEND refused_silently verbs_register_driver_${release})
endforeach()
configure_file(libibverbs.map.in libibverbs.map @ONLY)

list(APPEND refused_with_code ${provider_calls})
set(refusals "")
foreach(how with_null with_code with_minus_one silently)
  foreach(name ${refused_${how}})
    string(APPEND refusals "REFUSE(${name}, refuse_${how})\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT refused_names.h CONTENT "${refusals}")

add_library(ibverbs_dropin SHARED
  addresses.c devices.c imports.c memory_calls.c names.c objects.c query.c rates.c refused.c
  system.c)
set(version_script ${CMAKE_CURRENT_BINARY_DIR}/libibverbs.map)
set_target_properties(ibverbs_dropin PROPERTIES
  OUTPUT_NAME ibverbs SOVERSION 1 LINK_DEPENDS ${version_script})
target_include_directories(ibverbs_dropin PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ibverbs_dropin PRIVATE vb_adapter)
target_link_options(ibverbs_dropin PRIVATE -Wl,--version-script=${version_script} -Wl,-z,nodelete
  -Wl,--undefined=verbena_provider) # For libmlx5.
