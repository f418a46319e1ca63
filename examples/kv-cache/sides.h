/* The two sides of a transfer. Each is given a connected worker, and a cache that is not open. */
#pragma once

#include "cache.h"

void prefill(const struct worker *worker, struct cache *cache, uint32_t requests);
/* It learns the cache's shape from the other side. */
void decode(const struct worker *worker, struct cache *cache);
