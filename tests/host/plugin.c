/* A library that only the RUNPATH of host_loader leads to. */
#include "base/compiler.h"

VB_EXPORT const int plugin_marker = 1;
