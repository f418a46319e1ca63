add_library(vb_wire STATIC route_header.c)
