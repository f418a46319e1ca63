add_library(vb_switching STATIC transit.c)
