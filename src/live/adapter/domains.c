#include "live/adapter/domains.h"

#include "base/random.h"
#include "live/adapter/context.h"
#include "live/shared/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct thread_domain {
    struct vb_object object;
    struct ibv_td verbs;
};

int vb_pd_hold(struct ibv_pd *pd, struct vb_pd **held)
{
    /* A domain is only a number, so a forked child may go on using its parent's. */
    if (pd == NULL || pd->handle != vb_pd_of(pd)->object.handle) {
        vb_blame("the protection domain is missing, or has been deallocated");
        return EINVAL;
    }
    *held = vb_pd_of(pd);
    (*held)->object.users++;
    return 0;
}

void vb_pd_drop(struct vb_pd *pd)
{
    if (pd != NULL) {
        pd->object.users--;
    }
}

static void release_pd(struct vb_object *object)
{
    struct vb_pd *pd = (struct vb_pd *)object;
    for (size_t i = 0; i < VB_COUNT(pd->parts) && pd->parts[i] != NULL; i++) {
        pd->parts[i]->users--;
    }
}

static struct vb_pd *begin_pd(struct ibv_context *context, enum vb_kind kind)
{
    struct vb_pd *pd = vb_object_begin(context, kind, sizeof *pd, release_pd);
    if (pd != NULL) {
        pd->id = pd->object.handle;
        pd->verbs = (struct ibv_pd){.context = context, .handle = pd->object.handle};
    }
    return pd;
}

struct ibv_pd *vb_pd_alloc(struct ibv_context *context)
{
    struct vb_pd *pd = begin_pd(context, VB_KIND_PD);
    return pd != NULL && vb_object_finish(&pd->object, 0) ? &pd->verbs : NULL;
}

/* The allocators that a program may give are for queue buffers, which here must be in the arena;
 * the interface leaves their use to the provider. */
struct ibv_pd *vb_parent_domain_alloc(struct ibv_context *context,
                                      struct ibv_parent_domain_init_attr *attr)
{
    const uint32_t known =
        IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
    struct vb_pd *parent = begin_pd(context, VB_KIND_PARENT_DOMAIN);
    if (parent == NULL) {
        return NULL;
    }
    struct vb_pd *pd = NULL;
    const int error = (attr->comp_mask & ~known) != 0 ? EINVAL : vb_pd_hold(attr->pd, &pd);
    if (error == 0) {
        parent->id = pd->id;
        parent->parts[0] = &pd->object;
        if (attr->td != NULL) {
            parent->parts[1] = &VB_CONTAINER(attr->td, struct thread_domain, verbs)->object;
            parent->parts[1]->users++;
        }
    }
    return vb_object_finish(&parent->object, error) ? &parent->verbs : NULL;
}

int vb_pd_dealloc(struct ibv_pd *pd)
{
    struct vb_object *object = &vb_pd_of(pd)->object;
    /* A handle names nothing in another context. */
    return vb_object_destroy(object,
                             vb_context_of(pd->context) == object->context ? pd->handle : 0);
}

struct ibv_td *vb_thread_domain_alloc(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    struct thread_domain *td = vb_object_begin(context, VB_KIND_THREAD_DOMAIN, sizeof *td, NULL);
    if (td == NULL) {
        return NULL;
    }
    td->verbs.context = context;
    return vb_object_finish(&td->object, attr->comp_mask != 0 ? EINVAL : 0) ? &td->verbs : NULL;
}

int vb_thread_domain_dealloc(struct ibv_td *td)
{
    struct vb_object *object = &VB_CONTAINER(td, struct thread_domain, verbs)->object;
    return vb_object_destroy(object, object->handle);
}

static void release_xrc_domain(struct vb_object *object)
{
    struct vb_xrc_domain *domain = (struct vb_xrc_domain *)object;
    if (domain->claim != NULL) {
        vb_claim_drop(domain->claim);
    }
    if (domain->file >= 0) {
        close(domain->file);
    }
}

static uint64_t scramble(uint64_t value)
{
    return vb_random_next(&(struct vb_random){value});
}

static int open_xrc_domain(struct vb_xrc_domain *domain, const struct ibv_xrcd_init_attr *attr)
{
    const uint32_t needed = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;
    if (attr->comp_mask != needed) {
        return (attr->comp_mask & ~needed) != 0 ? EOPNOTSUPP : EINVAL;
    }
    if (attr->fd == -1) {
        domain->id = scramble((uint64_t)vb_self.id << 32 | domain->object.handle);
        return 0;
    }

    struct stat file;
    if (fstat(attr->fd, &file) != 0 || (domain->file = fcntl(attr->fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        return errno;
    }
    const struct vb_claim_subject subject = {
        VB_CLAIM_XRC_DOMAIN, domain->object.context->adapter, {file.st_dev, file.st_ino}};
    const bool exists = vb_claim_next(vb_self.arena, &subject, NULL) != NULL;
    if (exists ? (attr->oflags & O_EXCL) != 0 : (attr->oflags & O_CREAT) == 0) {
        /* As the kernel answers. */
        return exists ? vb_reject(EINVAL, "O_EXCL is set, and the file has a domain already")
                      : vb_reject(EAGAIN, "the file has no domain, and O_CREAT is not set");
    }
    domain->id = scramble(scramble(file.st_dev) ^ file.st_ino);
    domain->claim = vb_claim_take(vb_self.arena, vb_self.id, &subject, 0);
    return domain->claim != NULL ? 0 : ENOMEM;
}

struct ibv_xrcd *vb_xrc_domain_open(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
    struct vb_xrc_domain *domain =
        vb_object_begin(context, VB_KIND_XRC_DOMAIN, sizeof *domain, release_xrc_domain);
    if (domain == NULL) {
        return NULL;
    }
    domain->verbs.context = context;
    domain->file = -1;
    return vb_object_finish(&domain->object, open_xrc_domain(domain, attr)) ? &domain->verbs : NULL;
}

int vb_xrc_domain_close(struct ibv_xrcd *xrcd)
{
    struct vb_object *object = &vb_xrc_domain_of(xrcd)->object;
    return vb_object_destroy(object, object->handle);
}
