/* Fabrics commands: Connect, Property Get and Property Set. */
#pragma once

#include "target.h"

enum nvme_status fabrics_execute(struct request *request);
