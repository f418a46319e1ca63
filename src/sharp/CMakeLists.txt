add_library(vb_sharp OBJECT collectives.c health.c join.c meeting.c stream.c tree.c)
target_link_libraries(vb_sharp PUBLIC vb_reduction vb_shared)

# Each library has its own copy of the above, and exports only what its folder's map names.
function(add_sharp_library name folder)
  add_library(${name} SHARED ${ARGN})
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${map} BUILD_RPATH_USE_ORIGIN ON)
  target_link_libraries(${name} PRIVATE vb_sharp)
  target_link_options(${name} PRIVATE -Wl,--version-script=${map} -Wl,-z,defs)
endfunction()

add_sharp_library(verbena-sharp .)
set_target_properties(verbena-sharp PROPERTIES SOVERSION 1)

add_sharp_library(verbena-sharp-mpi mpi mpi/allreduce.c mpi/library.c)

add_sharp_library(nccl-net-verbena nccl nccl/collnet.c nccl/devices.c nccl/link.c nccl/net.c)
target_link_libraries(nccl-net-verbena PRIVATE ibverbs_dropin)
