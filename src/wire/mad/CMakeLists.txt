add_library(vb_mad STATIC mad.c rmpp.c sa.c)
