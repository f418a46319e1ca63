add_library(vb_wire STATIC crc.c encapsulation.c extensions.c frame.c packet.c route_header.c)
target_link_libraries(vb_wire PUBLIC vb_base)
add_subdirectory(mad)
