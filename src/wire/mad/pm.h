/* Performance management's attributes. InfiniBand vol. 1, 16.1. */
#pragma once

#include "wire/mad/mad.h"

enum {
    VB_PM_DATA = 64,           /* Byte offset. */
    VB_PM_SELECTION_BYTES = 4, /* Before the first counter. */
    VB_PM_ALL_PORTS = 0xff,
};

enum vb_pm_attribute {
    VB_PM_PORT_COUNTERS = 0x12,
    VB_PM_RECEIVE_ERROR_DETAILS = 0x15,
    VB_PM_DISCARD_DETAILS = 0x16,
    VB_PM_PORT_COUNTERS_EXTENDED = 0x1d,
};

enum vb_pm_capability {
    VB_PM_HAS_ALL_PORTS = 1 << 8,
    VB_PM_HAS_EXTENDED = 1 << 9,
    VB_PM_HAS2_EXTENDED_ERRORS = 1 << 1,
};

enum vb_pm_field {
    VB_PM_PORT = VB_FIELD(8, 8),
    VB_PM_SELECT = VB_FIELD(16, 16),
    VB_PM_SELECT2 = VB_FIELD(144, 8),
    VB_PM_EXTENDED_SELECT2 = VB_FIELD(32, 32),
};
