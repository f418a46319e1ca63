/* Path records, found by following the forwarding tables. InfiniBand vol. 1, 15.2.5.16. */
#pragma once

#include "daemon/agents/sa/query.h"

vb_sa_handler vb_find_paths;
