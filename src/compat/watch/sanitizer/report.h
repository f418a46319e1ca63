/* Telling of a misuse: at once on stderr, and to each `verbena run` around this process. */
#pragma once

#include "compat/watch/sanitizer/ledger.h"
#include "debug/misuse.h"

struct vb_report {
    enum vb_misuse_kind kind;
    bool is_note;
    struct vb_report_step {
        const char *what; /* NULL past the last. */
        struct vb_deed deed;
    } steps[VB_MISUSE_STEPS];
};

static inline struct vb_report_step vb_own_step(const char *what, vb_site site)
{
    return (struct vb_report_step){what, vb_own_deed(site)};
}

/* Needs the lock, and leaves errno alone. One kind at the same sites is told of once. */
VB_COLD void vb_report(const struct vb_report *report, const char *format, ...) VB_PRINTF(2, 3);

/* Whether something was found that no `run` will put in its exit status. */
bool vb_reports_go_unheard(void);

void vb_reports_forget(void);
