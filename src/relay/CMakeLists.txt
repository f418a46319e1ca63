add_library(vb_cipher STATIC cipher.c)
target_link_libraries(vb_cipher PUBLIC vb_base)

add_library(vb_relay STATIC inbound.c outbound.c relay.c)
target_link_libraries(vb_relay PUBLIC vb_adapter vb_cipher)
