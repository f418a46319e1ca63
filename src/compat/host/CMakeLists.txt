add_library(verbena-host SHARED
  loader.c next.c view.c
  files/contents.c files/layout.c files/listing.c files/location.c files/open.c files/path.c
  files/status.c files/tree.c files/values.c
  net/borrow.c net/devices.c net/endpoint.c net/hostent.c net/interfaces.c net/ioctl.c net/messages.c
  net/names.c net/netlink.c net/netlink_packet.c net/nldev.c net/ports.c net/rtnetlink.c
  net/sockets.c net/translate.c)
target_link_libraries(verbena-host PRIVATE vb_fabric vb_transport ${CMAKE_CURRENT_SOURCE_DIR}/aliases.ld)
target_link_options(verbena-host PRIVATE -Wl,-z,defs -Wl,-Bsymbolic-functions)
# Fortified headers define the functions that we replace. Plain ones declare pointers non-null
# that programs do pass as null, to get EFAULT.
target_compile_options(verbena-host PRIVATE -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)
# dlopen must end in a tail call, in every kind of build.
set_source_files_properties(loader.c PROPERTIES COMPILE_OPTIONS
  "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-lto")
# Most rows leave their kind at its default.
set_source_files_properties(files/layout.c PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
