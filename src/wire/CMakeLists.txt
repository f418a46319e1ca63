add_library(vb_wire STATIC packet.c route_header.c)
