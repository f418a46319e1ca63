/* What ThreadSanitizer cannot know, since it sees one process. In other builds these are empty. */
#pragma once

#include "base/compiler.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#endif

/* By way of another process, this thread comes after a releasing store to `word`. */
static inline void vb_races_after(VB_UNUSED void *word)
{
#ifdef __SANITIZE_THREAD__
    __tsan_acquire(word);
#endif
}

/* Loads and stores between these two go unchecked. Each use says why. */
static inline void vb_races_excuse_begin(void)
{
#ifdef __SANITIZE_THREAD__
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
#endif
}

static inline void vb_races_excuse_end(void)
{
#ifdef __SANITIZE_THREAD__
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#endif
}
