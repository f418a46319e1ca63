#include "compat/watch/sanitizer/report.h"

#include "compat/watch/sanitizer/digest.h"
#include "compat/watch/watch.h"
#include "debug/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Of errors, and of notes. */
    REPORTS_MAX = 100
};

static struct told {
    uint64_t keys[REPORTS_MAX];
    uint32_t count;
} told[2], shown;

static bool go_unheard;
/* The program may clear its environment. */
static char collectors[1024];

__attribute__((constructor)) static void find_collectors(void)
{
    const char *names = getenv(VB_ENV_FINDINGS);
    snprintf(collectors, sizeof collectors, "%s", names != NULL ? names : "");
}

static bool is_news(struct told *earlier, uint64_t key)
{
    for (uint32_t i = 0; i < earlier->count; i++) {
        if (earlier->keys[i] == key) {
            return false;
        }
    }
    if (earlier->count == REPORTS_MAX) {
        return false;
    }
    earlier->keys[earlier->count++] = key;
    return true;
}

static uint64_t key_of_sites(const struct vb_report *report)
{
    uint64_t key = report->kind;
    for (size_t i = 0; i < VB_MISUSE_STEPS; i++) {
        key = vb_hash_step(key, report->steps[i].deed.site);
    }
    return key;
}

/* A site includes its caller, so several may turn out to be one line. */
static uint64_t key_of_lines(const struct vb_misuse *misuse)
{
    uint64_t key = misuse->kind << 1 | misuse->is_note;
    for (uint32_t i = 0; i < misuse->step_count; i++) {
        key = vb_hash_step(key, vb_source_of(&misuse->steps[i].place).offset);
    }
    return key;
}

static void name_host(char name[VB_NODE_NAME_MAX], uint32_t host)
{
    memcpy(name, vb_fabric_host(vb_self.fabric, host % vb_self.fabric->host_count)->name,
           VB_NODE_NAME_MAX);
}

static void describe(struct vb_misuse *misuse, const struct vb_report *report)
{
    misuse->version = VB_MISUSE_VERSION;
    misuse->kind = report->kind;
    misuse->is_note = report->is_note;
    misuse->pid = getpid();
    name_host(misuse->host, vb_self.placement.host);
    snprintf(misuse->program, sizeof misuse->program, "%s", program_invocation_short_name);
    for (const struct vb_report_step *from = report->steps; from < report->steps + VB_MISUSE_STEPS;
         from++) {
        if (from->what != NULL) {
            struct vb_misuse_step *step = &misuse->steps[misuse->step_count++];
            snprintf(step->what, sizeof step->what, "%s", from->what);
            name_host(step->host, from->deed.host);
            step->pid = from->deed.pid;
            step->place = vb_ledger->sites[from->deed.site % VB_COUNT(vb_ledger->sites)].place;
        }
    }
    vb_misuse_accept(misuse);
}

/* False when no collector has it. */
static bool hand_in(const struct vb_misuse *misuse)
{
    bool is_heard = false;
    for (const char *at = collectors; *at != '\0';) {
        const int length = (int)strcspn(at, ":");
        char path[PATH_MAX];
        const int file =
            snprintf(path, sizeof path, "%s/%.*s", vb_self.placement.folder, length, at) < PATH_MAX
                ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC)
                : -1;
        if (file >= 0) {
            is_heard |= write(file, misuse, sizeof *misuse) == sizeof *misuse;
            close(file);
        }
        at += length + (at[length] == ':');
    }
    return is_heard;
}

/* In one write, so that it stays whole among the output of other ranks. */
static void show(const struct vb_misuse *misuse)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream != NULL) {
        vb_misuse_print(stream, misuse);
        fclose(stream);
        dprintf(STDERR_FILENO, "%s", text);
        free(text);
    }
}

/* For a breakpoint. */
VB_EXPORT __attribute__((noinline)) void verbena_on_finding(const char *message);
void verbena_on_finding(const char *message)
{
    __asm__ volatile("" : : "r"(message) : "memory");
}

void vb_report(const struct vb_report *report, const char *format, ...)
{
    if (!vb_watch.sanitizes || !is_news(&told[report->is_note], key_of_sites(report))) {
        return;
    }
    const int cause = errno;
    struct vb_misuse misuse = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(misuse.message, sizeof misuse.message, format, arguments);
    va_end(arguments);
    describe(&misuse, report);
    if (report->is_note && !vb_watch.is_strict) {
        hand_in(&misuse);
    } else if (is_news(&shown, key_of_lines(&misuse))) {
        go_unheard |= !hand_in(&misuse);
        show(&misuse);
        verbena_on_finding(misuse.message);
    }
    errno = cause;
}

bool vb_reports_go_unheard(void)
{
    return go_unheard;
}

void vb_reports_forget(void)
{
    memset(told, 0, sizeof told);
    shown.count = 0;
    go_unheard = false;
}
