add_library(vb_mad STATIC cm.c mad.c rmpp.c sa.c)
