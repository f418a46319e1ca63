/* The owner's side of the mapped way: whole pages of registered memory are switched to the arena,
 * where peers map them, and are switched back before the program could notice the difference. */
#pragma once

#include "live/process/self.h"

/* Switches the pages that lie wholly inside a range, if the program cannot tell. No other region
 * may overlap them, and the service thread must be held off. Gives the extent, or 0. */
uint32_t vb_extent_switch(uint64_t address, uint64_t length);

/* For a new region: gives the one extent that it overlaps, and counts it as a user. If there are
 * several, or `may_share` is false, it switches them back and gives 0. All regions over a word so
 * agree on the way to it, which atomics need. */
uint32_t vb_extent_share(uint64_t address, uint64_t length, bool may_share);

/* A region has gone. The last user's going switches the pages back. */
void vb_extent_leave(uint32_t extent);

/* Switches back every extent that overlaps a range. Its regions go on by the other ways. */
void vb_extents_restore(uint64_t address, uint64_t length);

/* After this, nothing that was invalid beforehand is the source of any byte in our memory. */
void vb_quiesce(void);

/* Whether any page of this process, or of one that it was forked from, was ever switched. */
bool vb_extents_were_used(void);

void vb_extents_forget(void);
