add_library(vb_fabric STATIC fabric/address.c fabric/control.c fabric/directory.c fabric/state.c)
target_link_libraries(vb_fabric PUBLIC vb_model)

add_library(vb_shared STATIC
  shared/arena.c shared/claims.c shared/completion_ring.c shared/counters.c shared/reclaim.c)
target_link_libraries(vb_shared PUBLIC vb_fabric)

add_library(vb_adapter STATIC
  adapter/batch.c adapter/connected.c adapter/context.c adapter/cq.c adapter/cq_notify.c
  adapter/cq_poll.c adapter/datagram.c adapter/deliver.c adapter/device_memory.c adapter/domains.c
  adapter/events.c adapter/idle.c adapter/multicast.c adapter/numbers.c adapter/object.c
  adapter/path.c adapter/qp.c adapter/qp_errors.c adapter/qp_modify.c adapter/receive_queue.c
  adapter/region.c adapter/send_queue.c adapter/service.c adapter/srq.c adapter/target.c
  adapter/transfer.c adapter/window.c adapter/provider_limits.c
  memory/address_space.c memory/atomic.c memory/copy.c memory/extents.c memory/guarded_copy.c
  memory/help.c memory/keys.c memory/mappings.c memory/reach.c
  process/heap.c process/peer.c process/pool.c process/self.c process/visit.c)
target_link_libraries(vb_adapter PUBLIC vb_shared vb_transport vb_wire)
