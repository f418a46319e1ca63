add_library(vb_base STATIC error.c library.c text.c)
