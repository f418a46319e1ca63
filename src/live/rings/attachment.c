#include "live/rings/attachment.h"

#include "live/memory/keys.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void release_attached(struct vb_object *object)
{
    struct vb_attachment *attachment = object->attachment;
    if (attachment->release != NULL) {
        attachment->release(object);
    } else {
        attachment->release_object(object);
    }
    /* A raw call, since middleware's hook on munmap may deregister memory, and we hold the lock. */
    if (attachment->pages != NULL) {
        syscall(SYS_munmap, attachment->pages, attachment->bytes);
    }
    object->attachment = NULL;
    free(attachment);
}

void *vb_attach(struct vb_object *object, size_t size, void (*release)(struct vb_object *object))
{
    if (object->attachment == NULL) {
        struct vb_attachment *attachment = calloc(1, size);
        if (attachment == NULL) {
            return NULL;
        }
        attachment->release = release;
        attachment->release_object = object->release;
        object->release = release_attached;
        object->attachment = attachment;
    }
    return object->attachment;
}

bool vb_attachment_map(struct vb_attachment *attachment, size_t count, const size_t *sizes,
                       void **parts)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += vb_round_up(sizes[i], vb_self.page_size);
    }
    if (attachment->pages == NULL && (attachment->pages = vb_sparse_array(bytes)) == NULL) {
        return false;
    }
    attachment->bytes = bytes;
    char *next = attachment->pages;
    for (size_t i = 0; i < count; i++) {
        parts[i] = sizes[i] != 0 ? next : NULL;
        next += vb_round_up(sizes[i], vb_self.page_size);
    }
    return true;
}

struct vb_key_record *vb_attachment_open_key(const void *memory, size_t bytes, uint32_t pd,
                                             unsigned access)
{
    struct vb_key_record *key = vb_key_take(VB_KEY_REGION, pd);
    if (key != NULL) {
        key->address = (uint64_t)memory;
        key->iova = key->address;
        key->length = bytes;
        key->access = access;
        atomic_store(&key->key, vb_key_of(key));
    }
    return key;
}

void vb_attachment_close_key(struct vb_key_record *key)
{
    atomic_store(&key->key, 0);
    vb_key_return(key);
}
