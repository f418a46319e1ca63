#include "compat/rdmacm/library.h"

#include "base/clock.h"
#include "base/random.h"

#include <fcntl.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static struct vb_placement placement;
static bool placed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t acknowledged = PTHREAD_COND_INITIALIZER;
static _Thread_local int cancel_state;
static struct vb_random numbers;

/* They stay open, because programs keep `id->verbs` and what they made on it beyond the id. */
static struct devices {
    struct ibv_context **contexts; /* By adapter of this host. */
    struct ibv_pd *pd;
    struct ibv_xrcd *xrcd;
} devices;

void vb_cm_lock(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
}

void vb_cm_unlock(void)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

void vb_cm_await_acknowledgement(void)
{
    pthread_cond_wait(&acknowledged, &lock);
}

void vb_cm_announce_acknowledgement(void)
{
    pthread_cond_broadcast(&acknowledged);
}

static void seed(void)
{
    numbers.state = vb_now_ns() ^ (uint64_t)getpid() << 40;
}

/* A child's new ids get devices of its own. */
static void resume_in_child(void)
{
    devices = (struct devices){0};
    pthread_cond_init(&acknowledged, NULL);
    seed();
    vb_cm_unlock();
}

static void find_fabric(void)
{
    struct vb_error ignored; /* Like a machine without adapters, we only say ENODEV. */
    placed = vb_placement_from_environment(&placement, &ignored) &&
             vb_fabric_host(placement.fabric, placement.host)->adapter_count > 0;
    seed();
    pthread_atfork(vb_cm_lock, vb_cm_unlock, resume_in_child);
}

int vb_cm_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_fabric);
    return placed ? 0 : ENODEV;
}

const struct vb_placement *vb_cm_placement(void)
{
    return &placement;
}

uint32_t vb_cm_adapter_of(uint32_t host)
{
    return vb_fabric_host(placement.fabric, host)->first_adapter;
}

uint32_t vb_cm_random(void)
{
    return (uint32_t)vb_random_next(&numbers);
}

static uint32_t device_count(void)
{
    return vb_fabric_host(placement.fabric, placement.host)->adapter_count;
}

static struct ibv_context *open_named(const char *name)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    if (list == NULL) {
        return NULL;
    }
    struct ibv_device **device = list;
    while (*device != NULL && strcmp(ibv_get_device_name(*device), name) != 0) {
        device++;
    }
    errno = ENODEV;
    struct ibv_context *context = *device == NULL ? NULL : ibv_open_device(*device);
    ibv_free_device_list(list);
    return context;
}

static struct ibv_context *context_of(uint32_t index)
{
    if (devices.contexts == NULL) {
        devices.contexts = calloc(device_count(), sizeof(struct ibv_context *));
        if (devices.contexts == NULL) {
            return NULL;
        }
    }
    if (devices.contexts[index] == NULL) {
        const uint32_t adapter = vb_cm_adapter_of(placement.host) + index;
        devices.contexts[index] = open_named(vb_fabric_adapter(placement.fabric, adapter)->name);
    }
    return devices.contexts[index];
}

struct ibv_pd *vb_cm_default_pd(void)
{
    if (devices.pd == NULL && context_of(0) != NULL) {
        devices.pd = ibv_alloc_pd(context_of(0));
    }
    return devices.pd;
}

struct ibv_xrcd *vb_cm_default_xrcd(void)
{
    if (devices.xrcd == NULL && context_of(0) != NULL) {
        struct ibv_xrcd_init_attr unnamed = {
            .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
            .fd = -1,
            .oflags = O_CREAT,
        };
        devices.xrcd = ibv_open_xrcd(context_of(0), &unnamed);
    }
    return devices.xrcd;
}

VB_EXPORT struct ibv_context **rdma_get_devices(int *num_devices)
{
    struct ibv_context **list = NULL;
    int count = 0;
    if (vb_cm_result(vb_cm_start()) == 0) {
        list = calloc(device_count() + 1, sizeof(struct ibv_context *));
        vb_cm_lock();
        for (uint32_t index = 0; list != NULL && index < device_count(); index++) {
            list[count] = context_of(index);
            count += list[count] != NULL;
        }
        vb_cm_unlock();
    }
    if (num_devices != NULL) {
        *num_devices = count;
    }
    return list;
}

VB_EXPORT void rdma_free_devices(struct ibv_context **list)
{
    free(list);
}

int vb_cm_make_room(int descriptor)
{
    enum {
        FEW_DESCRIPTORS = 32
    };
    struct rlimit limit;
    if (descriptor >= FEW_DESCRIPTORS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        (rlim_t)descriptor >= limit.rlim_cur / 2 && limit.rlim_cur < limit.rlim_max) {
        limit.rlim_cur = vb_min(limit.rlim_cur * 2, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    return descriptor;
}

static bool is_crash_signal(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGABRT || number == SIGTRAP;
}

/* poll does not say which signal came, so every handler must ask for a restart. */
bool vb_cm_signals_restart(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!is_crash_signal(number) && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
            (action.sa_flags & SA_RESTART) == 0) {
            return false;
        }
    }
    return true;
}
