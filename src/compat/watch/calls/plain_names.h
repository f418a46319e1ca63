/* Included ahead of the sources of compat/verbs, so that what they define as ibv_X is linked as
 * vb_plain_X. That leaves the public names to this folder. */
#pragma once

#include "debug/verb_names.h"

#define VB_PRAGMA(text) _Pragma(#text)
#define VB_RENAME(verb) VB_PRAGMA(redefine_extname ibv_##verb vb_plain_##verb)

VB_EXPORTED_VERBS(VB_RENAME)
VB_INFALLIBLE_VERBS(VB_RENAME)
