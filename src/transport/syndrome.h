/* The `vendor_err` that a ConnectX gives with each completion status. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

uint32_t vb_vendor_error(enum ibv_wc_status status, bool receive);
