#include "live/fabric/tunnel.h"

const char *const vb_tunnel_counter_names[VB_TUNNEL_COUNTERS] = {
    [VB_TUNNEL_SENT] = "sent",
    [VB_TUNNEL_RECEIVED] = "received",
    [VB_TUNNEL_UNSENT] = "unsent",
    [VB_TUNNEL_STRANGERS] = "strangers",
    [VB_TUNNEL_MALFORMED] = "malformed",
    [VB_TUNNEL_MISADDRESSED] = "misaddressed",
    [VB_TUNNEL_UNAUTHENTIC] = "unauthentic",
    [VB_TUNNEL_REPLAYED] = "replayed",
    [VB_TUNNEL_OVERFLOWED] = "overflowed",
};
