/* A fuzz target for each parser. libfuzzer.c runs one guided by coverage, and briefly.c runs each
 * on seeded mutations of its samples. A target fails by an assertion, or by a sanitizer's report.
 */
#pragma once

#include "../unit/unit.h"
#include "base/error.h"

struct target {
    const char *name;
    /* Prepares the target, and calls add_sample() with inputs that it accepts. */
    void (*start)(void);
    /* Gives whether the input was accepted. */
    bool (*take)(const uint8_t *bytes, size_t length);
    bool is_text;
    unsigned cost; /* How many times longer than usual an input takes. */
};

/* Each ends with an empty target. */
extern const struct target daemon_targets[], file_targets[], host_targets[], nvme_targets[],
    ring_targets[], wire_targets[], word_targets[], workload_targets[];

/* Counts through them all; NULL after the last. */
const struct target *target_at(size_t index);

/* The driver's. */
void add_sample(const void *bytes, size_t length);

void add_text(const char *text);
/* Adds a file of examples/. */
void add_example(const char *name);

/* The caller frees these. An allocation of the exact size lets ASan see a read past its end. */
void *copy_of(const uint8_t *bytes, size_t length);
char *text_of(const uint8_t *bytes, size_t length);

/* Takes a record off the front of the input, padded with zeros. False when nothing was left. */
bool take_record(const uint8_t **bytes, size_t *length, void *record, size_t size);

/* The path of a file that holds the bytes until the next call. */
const char *file_of(const void *bytes, size_t length);
/* Gives `is_read`. A refusal must be bad input, name the file, and be fit to print. */
bool judge_reading(bool is_read, const char *path, const struct vb_error *error);
