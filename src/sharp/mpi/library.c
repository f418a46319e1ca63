#include "sharp/mpi/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(long) == sizeof(int64_t), "the table below is for LP64");

/* Open MPI's handles are the addresses of these objects. The commonest come first. */
static struct {
    const char *symbol;
    enum vb_sharp_type type;
    vb_mpi_handle handle;
} types[] = {
    {"ompi_mpi_double", VB_SHARP_FP64, NULL},
    {"ompi_mpi_float", VB_SHARP_FP32, NULL},
    {"ompi_mpi_int", VB_SHARP_INT32, NULL},
    {"ompi_mpi_unsigned", VB_SHARP_UINT32, NULL},
    {"ompi_mpi_long", VB_SHARP_INT64, NULL},
    {"ompi_mpi_unsigned_long", VB_SHARP_UINT64, NULL},
    {"ompi_mpi_long_long_int", VB_SHARP_INT64, NULL},
    {"ompi_mpi_unsigned_long_long", VB_SHARP_UINT64, NULL},
    {"ompi_mpi_short", VB_SHARP_INT16, NULL},
    {"ompi_mpi_unsigned_short", VB_SHARP_UINT16, NULL},
    {"ompi_mpi_signed_char", VB_SHARP_INT8, NULL},
    {"ompi_mpi_unsigned_char", VB_SHARP_UINT8, NULL},
    {"ompi_mpi_int8_t", VB_SHARP_INT8, NULL},
    {"ompi_mpi_uint8_t", VB_SHARP_UINT8, NULL},
    {"ompi_mpi_int16_t", VB_SHARP_INT16, NULL},
    {"ompi_mpi_uint16_t", VB_SHARP_UINT16, NULL},
    {"ompi_mpi_int32_t", VB_SHARP_INT32, NULL},
    {"ompi_mpi_uint32_t", VB_SHARP_UINT32, NULL},
    {"ompi_mpi_int64_t", VB_SHARP_INT64, NULL},
    {"ompi_mpi_uint64_t", VB_SHARP_UINT64, NULL},
};

static struct vb_mpi mpi;
static vb_mpi_handle ops[VB_SHARP_OPS];
static void *library = RTLD_DEFAULT;

struct census {
    unsigned skipped;
    char *path;
};

static int name_object(struct dl_phdr_info *object, VB_UNUSED size_t size, void *context)
{
    struct census *census = context;
    if (census->skipped-- != 0) {
        return 0;
    }
    census->path = strdup(object->dlpi_name);
    return 1;
}

/* For an MPI that a plugin loaded privately, as Python's modules do. Object 0 is the program. */
static void search_loaded_objects(void)
{
    for (unsigned index = 1; mpi.next == NULL; index++) {
        struct census census = {index, NULL};
        dl_iterate_phdr(name_object, &census);
        if (census.path == NULL) {
            return;
        }
        void *object = dlopen(census.path, RTLD_LAZY | RTLD_NOLOAD);
        void *found = object != NULL ? dlsym(object, "MPI_Allreduce") : NULL;
        Dl_info own;
        Dl_info other;
        free(census.path);
        if (found != NULL && dladdr(&mpi, &own) != 0 && dladdr(found, &other) != 0 &&
            own.dli_fbase != other.dli_fbase) {
            mpi.next = found;
            library = object;
        } else if (object != NULL) {
            dlclose(object);
        }
    }
}

/* The program's own copy of an object comes first: it is the one in use. */
static void *find(const char *symbol)
{
    void *found = dlsym(RTLD_DEFAULT, symbol);
    found = found != NULL ? found : dlsym(library, symbol);
    mpi.is_open_mpi &= found != NULL;
    return found;
}

static void find_mpi(void)
{
    mpi.next = dlsym(RTLD_NEXT, "MPI_Allreduce");
    search_loaded_objects();
    mpi.is_open_mpi = true;
    mpi.all_reduce = find("PMPI_Allreduce");
    mpi.rank = find("PMPI_Comm_rank");
    mpi.size = find("PMPI_Comm_size");
    mpi.is_inter = find("PMPI_Comm_test_inter");
    mpi.create_key = find("PMPI_Comm_create_keyval");
    mpi.get = find("PMPI_Comm_get_attr");
    mpi.set = find("PMPI_Comm_set_attr");
    mpi.probe = find("PMPI_Iprobe");
    mpi.raise = find("PMPI_Comm_call_errhandler");
    mpi.never_copy = find("OMPI_C_MPI_COMM_NULL_COPY_FN");
    mpi.null_communicator = find("ompi_mpi_comm_null");
    mpi.uint64 = find("ompi_mpi_uint64_t");
    ops[VB_SHARP_SUM] = find("ompi_mpi_op_sum");
    ops[VB_SHARP_MIN] = find("ompi_mpi_op_min");
    ops[VB_SHARP_MAX] = mpi.max = find("ompi_mpi_op_max");
    for (size_t index = 0; index < VB_COUNT(types); index++) {
        types[index].handle = find(types[index].symbol);
    }
    if (mpi.next != NULL && !mpi.is_open_mpi) {
        vb_warn("MPI_Allreduce runs without SHARP: this MPI is not Open MPI");
    }
}

const struct vb_mpi *vb_mpi(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_mpi);
    return &mpi;
}

bool vb_mpi_reduction(vb_mpi_handle type, vb_mpi_handle op, struct vb_reduction *reduction)
{
    for (enum vb_sharp_op known = 0; known < VB_SHARP_OPS; known++) {
        for (size_t index = 0; op == ops[known] && index < VB_COUNT(types); index++) {
            if (type == types[index].handle) {
                *reduction = (struct vb_reduction){types[index].type, known};
                return true;
            }
        }
    }
    return false;
}
