/* Prints the file that dlopen, or with `--apart` dlmopen, loads for each name. */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const bool apart = argc > 1 && strcmp(argv[1], "--apart") == 0;
    for (int i = 1 + apart; i < argc; i++) {
        void *library = apart ? dlmopen(LM_ID_NEWLM, argv[i], RTLD_NOW) : dlopen(argv[i], RTLD_NOW);
        struct link_map *loaded = NULL;
        if (library == NULL || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        puts(loaded->l_name);
    }
    return 0;
}
