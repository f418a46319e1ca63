/* How `verbena run` tells the processes of a command which debugging aids are on. */
#pragma once

#define VB_ENV_SANITIZE "VERBENA_SANITIZE"
#define VB_ENV_SANITIZE_SEED "VERBENA_SANITIZE_SEED"
#define VB_ENV_STRICT "VERBENA_STRICT"
#define VB_ENV_INJECT "VERBENA_INJECT"
#define VB_ENV_TRACE_VERBS "VERBENA_TRACE_VERBS"
/* The files in the fabric's folder that collect findings, one for each `run` that this process is
 * inside, with colons between. */
#define VB_ENV_FINDINGS "VERBENA_FINDINGS"
