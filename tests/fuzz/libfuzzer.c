/* fuzz-guided --NAME [LIBFUZZER'S OPTIONS] FOLDER|FILE: fuzzes with the folder as its corpus, to
 * which it adds the samples, or runs one input again. With no arguments it lists the targets. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static const struct target *chosen;
static const char *corpus;

void add_sample(const void *bytes, size_t length)
{
    static unsigned count;
    char path[4096];
    snprintf(path, sizeof path, "%s/sample-%u", corpus, ++count);
    FILE *file = fopen(path, "we");
    if (file != NULL) {
        fwrite(bytes, 1, length, file);
        fclose(file);
    }
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    const char *wanted = *argc > 2 ? (*argv)[1] + strspn((*argv)[1], "-") : "";
    for (size_t i = 0; (chosen = target_at(i)) != NULL; i++) {
        if (strcmp(chosen->name, wanted) == 0) {
            corpus = (*argv)[*argc - 1];
            setenv("CMOCKA_TEST_ABORT", "1", 1);
            chosen->start();
            return 0;
        }
    }
    for (size_t i = 0; target_at(i) != NULL; i++) {
        puts(target_at(i)->name);
    }
    exit(*argc > 1 ? VB_EXIT_USAGE : VB_EXIT_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    chosen->take(bytes, length);
    return 0;
}
