/* The records that describe nodes, ports, links and tables. They are read from the nodes' agents
 * when asked for, so they cannot differ from what those say. */
#pragma once

#include "daemon/agents/sa/query.h"

vb_sa_handler vb_find_in_inventory;
