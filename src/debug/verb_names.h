/* The verbs that can be traced and made to fail, without their "ibv_". */
#pragma once

/* clang-format off */
/* Functions of libibverbs. */
#define VB_EXPORTED_VERBS(X) \
    X(get_device_list) X(open_device) X(close_device) X(import_device) X(fork_init) \
    X(query_device) X(query_port) X(query_gid) X(query_pkey) X(get_pkey_index) \
    X(get_async_event) X(alloc_pd) X(dealloc_pd) X(import_pd) \
    X(reg_mr) X(reg_mr_iova) X(reg_mr_iova2) X(reg_dmabuf_mr) X(rereg_mr) X(dereg_mr) \
    X(import_mr) X(import_dm) X(create_comp_channel) X(destroy_comp_channel) \
    X(create_cq) X(resize_cq) X(destroy_cq) X(get_cq_event) \
    X(create_srq) X(modify_srq) X(query_srq) X(destroy_srq) \
    X(create_qp) X(modify_qp) X(query_qp) X(destroy_qp) X(attach_mcast) X(detach_mcast) \
    X(create_ah) X(create_ah_from_wc) X(destroy_ah)

/* Those of them that give nothing back, and so cannot fail. */
#define VB_INFALLIBLE_VERBS(X) \
    X(free_device_list) X(ack_async_event) X(ack_cq_events) \
    X(unimport_pd) X(unimport_mr) X(unimport_dm)

/* Inline functions, which call through a context or a queue. */
#define VB_INLINE_VERBS(X) \
    X(query_device_ex) X(query_rt_values_ex) X(alloc_parent_domain) X(alloc_td) X(dealloc_td) \
    X(open_xrcd) X(close_xrcd) X(advise_mr) X(alloc_dm) X(free_dm) X(reg_dm_mr) \
    X(alloc_mw) X(bind_mw) X(dealloc_mw) X(create_cq_ex) X(req_notify_cq) \
    X(poll_cq) X(start_poll) X(next_poll) X(create_srq_ex) X(get_srq_num) \
    X(create_qp_ex) X(open_qp) X(modify_qp_rate_limit) \
    X(post_send) X(wr_complete) X(post_recv) X(post_srq_recv) X(post_srq_ops)
/* clang-format on */
