/* Admin commands: Identify, Get Features, Set Features and Keep Alive. */
#pragma once

#include "target.h"

enum nvme_status admin_execute(struct request *request);
