add_library(vb_handshake STATIC handshake.c)

add_library(rdmacm_dropin SHARED
  address.c address_info.c calls.c channel.c connection.c events.c id.c library.c multicast.c
  path.c ports.c queue_pair.c resolve.c
  rsocket/connect.c rsocket/datagram.c rsocket/mapping.c rsocket/options.c rsocket/poll.c
  rsocket/queues.c rsocket/select.c rsocket/socket.c rsocket/stream.c rsocket/transfer.c)
set_target_properties(rdmacm_dropin PROPERTIES
  OUTPUT_NAME rdmacm SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  BUILD_RPATH_USE_ORIGIN ON)
target_link_libraries(rdmacm_dropin PRIVATE vb_handshake vb_fabric vb_mad $<TARGET_NAME_IF_EXISTS:ibverbs_dropin>)
target_link_options(rdmacm_dropin PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,-Bsymbolic-functions)
