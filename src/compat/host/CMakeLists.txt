add_library(verbena-host SHARED
  loader.c next.c view.c
  net/endpoint.c net/hostent.c net/messages.c net/names.c net/ports.c net/sockets.c
  net/translate.c)
target_link_libraries(verbena-host PRIVATE vb_fabric)
target_link_options(verbena-host PRIVATE -Wl,-z,defs -Wl,-Bsymbolic-functions)
# Fortified headers define the functions that we replace. Plain ones declare pointers non-null
# that programs do pass as null, to get EFAULT.
target_compile_options(verbena-host PRIVATE
  -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks -Wno-nonnull-compare)
# dlopen must end in a tail call, in every kind of build.
set_source_files_properties(loader.c PROPERTIES COMPILE_OPTIONS
  "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-lto")
