add_library(vb_transport STATIC
  counters.c names.c pacing.c qp_state.c recovery.c requester.c requester_answers.c
  requester_sending.c requester_timers.c responder_answers.c responder_requests.c
  responder_sequence.c retry.c syndrome.c)
target_link_libraries(vb_transport PUBLIC vb_congestion vb_wire)
