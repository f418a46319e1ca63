#include "daemon/agents/caller.h"

#include "live/fabric/control.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

void *vb_caller_adopt(const struct vb_caller *from, size_t size,
                      void (*ready)(struct vb_watch *watch))
{
    struct vb_caller *caller = calloc(1, size);
    if (caller != NULL) {
        *caller = *from;
        caller->watch.ready = ready;
        if (vb_watch_start(from->agents->setup.loop, &caller->watch)) {
            return caller;
        }
    }
    free(caller);
    vb_caller_refuse(from, ENOMEM);
    return NULL;
}

void vb_caller_dismiss(struct vb_caller *caller)
{
    vb_watch_close(caller->agents->setup.loop, &caller->watch);
    free(caller);
}

bool vb_caller_answer(const struct vb_caller *caller, struct vb_call answer, int file)
{
    return vb_packet_send(caller->watch.descriptor, &answer, sizeof answer, file);
}

void vb_caller_refuse(const struct vb_caller *caller, int cause)
{
    vb_caller_answer(caller, (struct vb_call){.error = cause}, -1);
    close(caller->watch.descriptor);
}

bool vb_caller_has_left(const struct vb_caller *caller)
{
    char byte = 0;
    const ssize_t count = recv(caller->watch.descriptor, &byte, 1, MSG_DONTWAIT);
    return count == 0 || (count < 0 && errno != EAGAIN);
}
