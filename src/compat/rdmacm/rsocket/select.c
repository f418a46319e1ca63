/* rselect and repoll, as lists for rpoll. */
#include "base/clock.h"
#include "compat/rdmacm/newer.h"
#include "compat/rdmacm/rsocket/poll.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    SELECT_SETS = 3,
    /* epoll's events have poll's values. */
    POLL_EVENTS = EPOLLIN | EPOLLPRI | EPOLLOUT | EPOLLRDNORM | EPOLLWRNORM | EPOLLRDHUP,
};

static const short select_asks[SELECT_SETS] = {POLLIN, POLLOUT, POLLPRI};
static const short select_answers[SELECT_SETS] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR,
                                                  POLLPRI};

static int timeout_ms(const struct timeval *timeout)
{
    if (timeout == NULL) {
        return -1;
    }
    const uint64_t whole_ms = vb_min((uint64_t)timeout->tv_sec, INT_MAX) * 1000;
    return (int)vb_min(whole_ms + ((uint64_t)timeout->tv_usec + 999) / 1000, INT_MAX);
}

static int answer_select(const struct pollfd *fds, nfds_t count, fd_set *const sets[SELECT_SETS])
{
    int ready = 0;
    for (nfds_t i = 0; i < count; i++) {
        if ((fds[i].revents & POLLNVAL) != 0) {
            return vb_cm_result(EBADF);
        }
    }
    for (nfds_t i = 0; i < count; i++) {
        for (int set = 0; set < SELECT_SETS; set++) {
            if (sets[set] == NULL || (fds[i].events & select_asks[set]) == 0) {
                continue;
            }
            if ((fds[i].revents & select_answers[set]) != 0) {
                ready++;
            } else {
                FD_CLR(fds[i].fd, sets[set]);
            }
        }
    }
    return ready;
}

VB_EXPORT int rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
                      struct timeval *timeout)
{
    if (nfds < 0 || nfds > FD_SETSIZE ||
        (timeout != NULL && (timeout->tv_sec < 0 || timeout->tv_usec < 0))) {
        return vb_cm_result(EINVAL);
    }
    fd_set *const sets[SELECT_SETS] = {readfds, writefds, exceptfds};
    struct pollfd fds[FD_SETSIZE];
    nfds_t count = 0;
    for (int fd = 0; fd < nfds; fd++) {
        fds[count] = (struct pollfd){.fd = fd};
        for (int set = 0; set < SELECT_SETS; set++) {
            if (sets[set] != NULL && FD_ISSET(fd, sets[set])) {
                fds[count].events |= select_asks[set];
            }
        }
        count += fds[count].events != 0;
    }
    return rpoll(fds, count, timeout_ms(timeout)) < 0 ? -1 : answer_select(fds, count, sets);
}

struct interest {
    struct vb_list link;
    int fd;
    bool spent; /* After its one shot. */
    struct epoll_event event;
};

struct epoll_set {
    struct vb_list link;
    int fd; /* An eventfd, which tells waiting threads that the interests have changed. */
    size_t count;
    struct vb_list interests;
};

static pthread_mutex_t sets_lock = PTHREAD_MUTEX_INITIALIZER;
static struct vb_list sets = {&sets, &sets};

static struct epoll_set *find_set(int fd)
{
    VB_LIST_EACH (link, &sets) {
        if (VB_CONTAINER(link, struct epoll_set, link)->fd == fd) {
            return VB_CONTAINER(link, struct epoll_set, link);
        }
    }
    return NULL;
}

static struct interest *find_interest(struct epoll_set *set, int fd)
{
    VB_LIST_EACH (link, &set->interests) {
        if (VB_CONTAINER(link, struct interest, link)->fd == fd) {
            return VB_CONTAINER(link, struct interest, link);
        }
    }
    return NULL;
}

static void drop_interest(struct epoll_set *set, struct interest *interest)
{
    if (interest != NULL) {
        vb_list_remove(&interest->link);
        free(interest);
        set->count--;
    }
}

static bool forget(int fd)
{
    VB_LIST_EACH (link, &sets) {
        struct epoll_set *set = VB_CONTAINER(link, struct epoll_set, link);
        drop_interest(set, find_interest(set, fd));
    }
    struct epoll_set *set = find_set(fd);
    if (set == NULL) {
        return false;
    }
    VB_LIST_EACH (link, &set->interests) {
        free(VB_CONTAINER(link, struct interest, link));
    }
    vb_list_remove(&set->link);
    free(set);
    return true;
}

bool vb_rs_epoll_forget(int fd)
{
    pthread_mutex_lock(&sets_lock);
    const bool was_set = forget(fd);
    pthread_mutex_unlock(&sets_lock);
    return was_set;
}

VB_EXPORT int repoll_create(int flags)
{
    if ((flags & ~EPOLL_CLOEXEC) != 0) {
        return vb_cm_result(EINVAL);
    }
    struct epoll_set *set = calloc(1, sizeof *set);
    const int fd = set == NULL ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        free(set);
        return -1;
    }
    set->fd = fd;
    vb_list_init(&set->interests);
    pthread_mutex_lock(&sets_lock);
    forget(fd);
    vb_list_append(&sets, &set->link);
    pthread_mutex_unlock(&sets_lock);
    return fd;
}

static int control(struct epoll_set *set, int op, int fd, const struct epoll_event *event)
{
    struct interest *interest = find_interest(set, fd);
    if (op == EPOLL_CTL_ADD ? interest != NULL : interest == NULL) {
        return op == EPOLL_CTL_ADD ? EEXIST : ENOENT;
    }
    if (op == EPOLL_CTL_DEL) {
        drop_interest(set, interest);
        return 0;
    }
    if (interest == NULL) {
        interest = malloc(sizeof *interest);
        if (interest == NULL) {
            return ENOMEM;
        }
        interest->fd = fd;
        vb_list_append(&set->interests, &interest->link);
        set->count++;
    }
    interest->event = *event;
    interest->spent = false;
    return 0;
}

VB_EXPORT int repoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
    if (op < EPOLL_CTL_ADD || op > EPOLL_CTL_MOD || fd == epfd ||
        (op != EPOLL_CTL_DEL && event == NULL)) {
        return vb_cm_result(EINVAL);
    }
    if (fcntl(fd, F_GETFD) < 0) {
        return -1;
    }
    pthread_mutex_lock(&sets_lock);
    struct epoll_set *set = find_set(epfd);
    const int cause = set == NULL ? EBADF : control(set, op, fd, event);
    pthread_mutex_unlock(&sets_lock);
    if (cause == 0) {
        eventfd_write(epfd, 1);
    }
    return vb_cm_result(cause);
}

/* The set's own descriptor comes first. NULL and errno on failure. */
static struct pollfd *list_interests(int epfd, nfds_t *count)
{
    pthread_mutex_lock(&sets_lock);
    struct epoll_set *set = find_set(epfd);
    errno = EBADF;
    struct pollfd *fds = set == NULL ? NULL : calloc(set->count + 1, sizeof *fds);
    if (fds != NULL) {
        fds[(*count)++] = (struct pollfd){.fd = epfd, .events = POLLIN};
        VB_LIST_EACH (link, &set->interests) {
            const struct interest *interest = VB_CONTAINER(link, struct interest, link);
            if (!interest->spent) {
                fds[(*count)++] =
                    (struct pollfd){interest->fd, (short)(interest->event.events & POLL_EVENTS), 0};
            }
        }
    }
    pthread_mutex_unlock(&sets_lock);
    return fds;
}

static int answer_epoll(const struct pollfd *fds, nfds_t count, struct epoll_event *events,
                        int room)
{
    int ready = 0;
    pthread_mutex_lock(&sets_lock);
    struct epoll_set *set = find_set(fds[0].fd);
    for (nfds_t i = 1; set != NULL && i < count && ready < room; i++) {
        struct interest *interest = fds[i].revents == 0 ? NULL : find_interest(set, fds[i].fd);
        if ((fds[i].revents & POLLNVAL) != 0) {
            drop_interest(set, interest);
        } else if (interest != NULL && !interest->spent) {
            events[ready++] = (struct epoll_event){(uint32_t)fds[i].revents, interest->event.data};
            interest->spent = (interest->event.events & EPOLLONESHOT) != 0;
            /* To the back, so that a short array starves nobody. */
            vb_list_remove(&interest->link);
            vb_list_append(&set->interests, &interest->link);
        }
    }
    pthread_mutex_unlock(&sets_lock);
    return ready;
}

VB_EXPORT int repoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    if (events == NULL || maxevents <= 0) {
        return vb_cm_result(EINVAL);
    }
    const uint64_t start_ns = vb_now_ns();
    for (int left_ms = timeout;;) {
        nfds_t count = 0;
        struct pollfd *fds = list_interests(epfd, &count);
        const int stirring = fds == NULL ? -1 : rpoll(fds, count, left_ms);
        const int ready = stirring <= 0 ? stirring : answer_epoll(fds, count, events, maxevents);
        eventfd_t changes = 0;
        if (stirring > 0 && fds[0].revents != 0) {
            eventfd_read(epfd, &changes);
        }
        free(fds);
        if (ready != 0 || stirring == 0) {
            return ready;
        }
        if (timeout > 0) {
            left_ms =
                timeout - (int)vb_min((vb_now_ns() - start_ns) / VB_NS_PER_MS, (uint64_t)timeout);
        }
    }
}
