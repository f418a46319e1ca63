add_library(vb_capture STATIC filter.c recorder.c)
target_link_libraries(vb_capture PUBLIC vb_shared vb_wire)
