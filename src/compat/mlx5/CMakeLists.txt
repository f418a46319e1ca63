set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_script})
file(READ ${version_script} versions)
string(REGEX MATCHALL "_*mlx5dv_[a-z0-9_]+" refused "${versions}")
list(REMOVE_ITEM refused
  mlx5dv_is_supported mlx5dv_open_device mlx5dv_query_device mlx5dv_alloc_dm
  mlx5dv_create_cq mlx5dv_create_qp mlx5dv_qp_ex_from_ibv_qp_ex mlx5dv_init_obj)

# A function's name tells how it reports a failure.
set(refusals "")
foreach(name ${refused})
  if(name MATCHES "get_event|dmabuf_fd")
    set(failure -1)
  elseif(name MATCHES "create|_alloc_|pp_alloc|_reg(_|$)|_import|device_list|op_addr")
    set(failure 0)
  else()
    set(failure EOPNOTSUPP)
  endif()
  string(APPEND refusals "REFUSE(${name}, ${failure})\n")
endforeach()
file(CONFIGURE OUTPUT refused_names.h CONTENT "${refusals}")

add_library(mlx5_dropin SHARED device.c queues.c refused.c)
set_target_properties(mlx5_dropin PROPERTIES
  OUTPUT_NAME mlx5 SOVERSION 1 LINK_DEPENDS ${version_script} BUILD_RPATH_USE_ORIGIN ON)
target_include_directories(mlx5_dropin PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mlx5_dropin PRIVATE vb_model ibverbs_dropin)
target_link_options(mlx5_dropin PRIVATE -Wl,--version-script=${version_script})
