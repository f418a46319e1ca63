/* Who uses the ports of this host's address. */
#pragma once

#include "compat/host/net/endpoint.h"

/* Whether a TCP listener or a UDP socket has this port of the host's address. */
bool vb_port_is_served(int protocol, in_port_t port);
