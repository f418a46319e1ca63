# The layer for --sanitize, --inject and --trace-verbs. It takes the place of the verbs in
# libibverbs, whose own definitions are compiled under the names in plain_names.h.
file(GLOB watch_sources CONFIGURE_DEPENDS *.c calls/*.c sanitizer/*.c)
add_library(vb_watch OBJECT ${watch_sources})
target_link_libraries(vb_watch PUBLIC vb_adapter vb_debug)
target_link_libraries(ibverbs_dropin PRIVATE vb_watch)
target_compile_options(ibverbs_dropin PRIVATE "SHELL:-include compat/watch/calls/plain_names.h")

# Preloaded only for --sanitize, since every free() of the program passes through it.
add_library(verbena-frees SHARED frees/frees.c)
set_target_properties(verbena-frees PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
target_link_libraries(verbena-frees PRIVATE ibverbs_dropin)
target_compile_options(verbena-frees PRIVATE -fno-sanitize=all)
