#include "wire/crc.h"

#include <dlfcn.h>
#include <pthread.h>

/* x^16 + x^12 + x^3 + x + 1, with its bits reversed. */
#define VCRC_POLYNOMIAL 0xd008

static uint32_t (*crc32)(uint32_t crc, const void *bytes, size_t length);
static uint16_t vcrc_table[256];

static void load_crc32(void)
{
    static const struct {
        const char *library;
        const char *function;
    } sources[] = {{"libisal.so.2", "crc32_gzip_refl"}, {"libdeflate.so.0", "libdeflate_crc32"}};
    for (size_t i = 0; i < VB_COUNT(sources) && crc32 == NULL; i++) {
        void *library = dlopen(sources[i].library, RTLD_NOW | RTLD_LOCAL);
        if (library != NULL) {
            crc32 = dlsym(library, sources[i].function);
        }
    }
}

bool vb_crc32_load(struct vb_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_crc32);
    return crc32 != NULL || vb_fail(error, "packets need the CRC of ISA-L or libdeflate: install "
                                           "the package libisal2 or libdeflate0");
}

uint32_t vb_crc32(uint32_t crc, const void *bytes, size_t length)
{
    return crc32(crc, bytes, length);
}

static void fill_vcrc_table(void)
{
    for (unsigned byte = 0; byte < VB_COUNT(vcrc_table); byte++) {
        unsigned crc = byte;
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc % 2 != 0 ? VCRC_POLYNOMIAL : 0);
        }
        vcrc_table[byte] = (uint16_t)crc;
    }
}

uint16_t vb_vcrc(const uint8_t *bytes, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_vcrc_table);
    uint16_t crc = UINT16_MAX;
    for (size_t i = 0; i < length; i++) {
        crc = crc >> 8 ^ vcrc_table[(crc ^ bytes[i]) & 0xff];
    }
    return (uint16_t)~crc;
}
