add_library(vb_transport STATIC qp_state.c retry.c syndrome.c)
