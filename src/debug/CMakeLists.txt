# What the command line and the layer in users' processes share. It needs libc alone.
add_library(vb_debug STATIC misuse.c injection.c source.c)
target_link_libraries(vb_debug PUBLIC vb_model vb_transport)
