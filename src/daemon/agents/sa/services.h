/* Service records, which programs leave for others to find. InfiniBand vol. 1, 15.2.5.14. */
#pragma once

#include "daemon/agents/sa/query.h"

vb_sa_handler vb_find_services, vb_set_service, vb_delete_service;
