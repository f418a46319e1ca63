add_library(vb_base STATIC error.c text.c)
