#include "live/memory/gpu/porter.h"

#include "base/clock.h"
#include "base/thread.h"
#include "live/memory/gpu/buffers.h"
#include "live/memory/gpu/copy.h"
#include "live/memory/gpu/cuda.h"
#include "live/memory/gpu/errand.h"
#include "live/memory/gpu/imports.h"
#include "live/process/self.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    SWEEP_INTERVAL_MS = 250,
    MAX_CALLERS = 64,
};

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
/* The listener, and then each caller. */
static struct pollfd sockets[1 + MAX_CALLERS];
static nfds_t socket_count;

/* One that has given up may since have told its program that the write failed. */
static bool has_hung_up(int connection)
{
    struct pollfd caller = {.fd = connection};
    return poll(&caller, 1, 0) != 0;
}

static bool answer(int connection, const struct vb_errand *errand, char *bytes)
{
    int32_t error = errand->owner != vb_self.id                     ? ESRCH
                    : !vb_gpu_owns(errand->address, errand->length) ? EFAULT
                                                                    : 0;
    if (error == 0 && errand->kind != VB_ERRAND_SHARE &&
        (has_hung_up(connection) || !vb_gpu_copy_own(errand->address, bytes, errand->length,
                                                     errand->kind == VB_ERRAND_WRITE))) {
        error = EFAULT;
    }
    if (!vb_packet_send(connection, &error, sizeof error, -1) || error != 0) {
        return false;
    }
    if (errand->kind == VB_ERRAND_SHARE) {
        const struct vb_share share = vb_gpu_share_of(errand->address);
        return vb_packet_send(connection, &share, sizeof share, share.descriptor);
    }
    return errand->kind == VB_ERRAND_WRITE || vb_packet_send(connection, bytes, errand->length, -1);
}

static bool serve(int connection)
{
    static char bytes[VB_ERRAND_BYTES];
    struct vb_errand errand;
    if (!vb_packet_receive(connection, &errand, sizeof errand, NULL) ||
        errand.length > sizeof bytes ||
        (errand.kind == VB_ERRAND_WRITE &&
         !vb_packet_receive(connection, bytes, errand.length, NULL))) {
        return false;
    }
    vb_gpu_lock_buffers();
    const bool answered = answer(connection, &errand, bytes);
    vb_gpu_unlock_buffers();
    return answered;
}

static void attend(void)
{
    for (nfds_t i = socket_count - 1; i > 0; i--) {
        if (sockets[i].revents != 0 && !serve(sockets[i].fd)) {
            close(sockets[i].fd);
            sockets[i] = sockets[--socket_count];
        }
    }
    const int caller = sockets[0].revents != 0 ? vb_errands_accept(sockets[0].fd) : -1;
    if (caller >= 0) {
        sockets[socket_count++] = (struct pollfd){.fd = caller, .events = POLLIN};
    }
    sockets[0].events = socket_count < VB_COUNT(sockets) ? POLLIN : 0;
}

static void *work(VB_UNUSED void *unused)
{
    prctl(PR_SET_NAME, "verbena-gpu");
    for (uint64_t sweep_ns = 0;;) {
        if (poll(sockets, socket_count, SWEEP_INTERVAL_MS) > 0) {
            attend();
        }
        if (vb_now_ns() >= sweep_ns) {
            vb_imports_sweep();
            sweep_ns = vb_now_ns() + SWEEP_INTERVAL_MS * VB_NS_PER_MS;
        }
    }
    return NULL;
}

static void close_sockets(void)
{
    while (socket_count != 0) {
        close(sockets[--socket_count].fd);
    }
}

bool vb_porter_start(void)
{
    static atomic_uint started_for;
    if (atomic_load(&started_for) == vb_self.id) {
        return true;
    }
    pthread_mutex_lock(&starting);
    if (atomic_load(&started_for) != vb_self.id) {
        pthread_t thread;
        sockets[socket_count++] = (struct pollfd){.fd = vb_errands_listen(), .events = POLLIN};
        if (sockets[0].fd >= 0 && vb_thread_start(&thread, work, NULL) == 0) {
            pthread_detach(thread);
            atomic_store(&started_for, vb_self.id);
        } else {
            close_sockets();
        }
    }
    pthread_mutex_unlock(&starting);
    return atomic_load(&started_for) == vb_self.id;
}

/* A child has no porter, and cannot use its parent's CUDA. */
static void in_child(void)
{
    if (socket_count != 0) {
        close_sockets();
        vb_gpu_buffers_forget();
        vb_imports_forget();
        vb_cuda_forget();
    }
    pthread_mutex_init(&starting, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, in_child);
}
