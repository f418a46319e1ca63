/* Stream and datagram rsockets. */
#include "support.h"

#include "base/random.h"
#include "compat/rdmacm/newer.h"

#include <fcntl.h>
#include <pthread.h>
#include <rdma/rsocket.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STREAM_BYTES = 3 << 20,
    LONGEST_PIECE = 20000,
};

struct pair {
    int client;
    int server;
};

static void set(int socket, int level, int name, int value)
{
    assert_int_equal(rsetsockopt(socket, level, name, &value, sizeof value), 0);
}

/* The smallest queues and buffers, so that every limit is met often. */
static int small_socket(int type)
{
    const int socket = rsocket(AF_INET, type, 0);
    assert_true(socket >= 0);
    set(socket, SOL_SOCKET, SO_SNDBUF, 3001);
    set(socket, SOL_SOCKET, SO_RCVBUF, 5003);
    set(socket, SOL_RDMA, RDMA_SQSIZE, 16);
    set(socket, SOL_RDMA, RDMA_RQSIZE, 16);
    set(socket, SOL_RDMA, RDMA_IOMAPSIZE, 1);
    return socket;
}

static union address bind_anywhere(int socket)
{
    union address address = address_of("node1", 0);
    assert_int_equal(rbind(socket, &address.any, sizeof address), 0);
    assert_int_equal(rgetsockname(socket, &address.any, &(socklen_t){sizeof address}), 0);
    return address;
}

static struct pair connect_pair(void)
{
    const int listener = small_socket(SOCK_STREAM);
    const union address address = bind_anywhere(listener);
    assert_int_equal(rlisten(listener, 1), 0);
    struct pair pair = {.client = small_socket(SOCK_STREAM)};
    assert_int_equal(rconnect(pair.client, &address.any, sizeof address), 0);
    union address seen;
    union address own;
    pair.server = raccept(listener, &seen.any, &(socklen_t){sizeof seen});
    assert_true(pair.server >= 0);
    assert_int_equal(rgetsockname(pair.client, &own.any, &(socklen_t){sizeof own}), 0);
    assert_memory_equal(&seen, &own, sizeof own.ipv4);
    assert_int_equal(rclose(listener), 0);
    return pair;
}

static void close_pair(struct pair pair)
{
    assert_int_equal(rclose(pair.client), 0);
    assert_int_equal(rclose(pair.server), 0);
}

static uint8_t byte_at(size_t position)
{
    return (uint8_t)(position * 2654435761U >> 13);
}

static size_t piece_size(struct vb_random *random, size_t done)
{
    const size_t most = vb_random_below(random, 2) == 0 ? 8 : LONGEST_PIECE;
    const size_t size = 1 + vb_random_below(random, most);
    return size < STREAM_BYTES - done ? size : STREAM_BYTES - done;
}

/* These two give NULL on success. */
static void *write_stream(void *socket)
{
    struct vb_random random = {(uint64_t) * (int *)socket};
    uint8_t piece[LONGEST_PIECE];
    for (size_t done = 0, size = 0; done < STREAM_BYTES; done += size) {
        size = piece_size(&random, done);
        for (size_t i = 0; i < size; i++) {
            piece[i] = byte_at(done + i);
        }
        const struct iovec parts[] = {
            {piece, size / 3}, {NULL, 0}, {piece + size / 3, size - size / 3}};
        if (rwritev(*(int *)socket, parts, 3) != (ssize_t)size) {
            return socket;
        }
    }
    return rshutdown(*(int *)socket, SHUT_WR) == 0 ? NULL : socket;
}

static void *read_stream(void *socket)
{
    struct vb_random random = {~(uint64_t) * (int *)socket};
    uint8_t piece[LONGEST_PIECE];
    for (size_t done = 0; done < STREAM_BYTES;) {
        const ssize_t size = rread(*(int *)socket, piece, piece_size(&random, done));
        for (ssize_t i = 0; i < size; i++) {
            if (piece[i] != byte_at(done++)) {
                return socket;
            }
        }
        if (size <= 0) {
            return socket;
        }
    }
    return rread(*(int *)socket, piece, 1) == 0 ? NULL : socket;
}

static void four_threads_stream_both_ways_in_random_pieces(void **state)
{
    (void)state;
    struct pair pair = connect_pair();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, i < 2 ? write_stream : read_stream,
                                        i % 2 == 0 ? &pair.client : &pair.server),
                         0);
    }
    for (int i = 0; i < 4; i++) {
        void *failure = NULL;
        pthread_join(threads[i], &failure);
        assert_null(failure);
    }
    close_pair(pair);
}

static short poll_one(int socket, short events, int timeout_ms)
{
    struct pollfd asked = {.fd = socket, .events = events};
    assert_true(rpoll(&asked, 1, timeout_ms) >= 0);
    return asked.revents;
}

static void a_full_stream_blocks_until_it_is_read(void **state)
{
    (void)state;
    struct pair pair = connect_pair();
    static char buffer[1 << 16];
    assert_int_equal(rfcntl(pair.client, F_SETFL, O_NONBLOCK), 0);
    assert_fails(rread(pair.client, buffer, 1), EAGAIN);
    size_t written = 0;
    while (poll_one(pair.client, POLLOUT, 20) != 0) {
        written += (size_t)rwrite(pair.client, buffer, sizeof buffer);
    }
    assert_in_range(written, 1, sizeof buffer);
    assert_int_equal(rrecv(pair.server, buffer, written, MSG_WAITALL), written);
    assert_int_equal(poll_one(pair.client, POLLOUT, PATIENCE_MS), POLLOUT);
    close_pair(pair);
}

static void data_outlives_its_senders_close(void **state)
{
    (void)state;
    const size_t descriptors = open_descriptors();
    struct pair pair = connect_pair();
    assert_int_equal(rsend(pair.server, "goodbye", 8, 0), 8);
    assert_int_equal(rclose(pair.server), 0);
    assert_fails(rclose(pair.server), EBADF);
    char text[16];
    assert_int_equal(rrecv(pair.client, text, 4, MSG_PEEK), 4);
    assert_int_equal(rrecv(pair.client, text, sizeof text, MSG_WAITALL), 8);
    assert_string_equal(text, "goodbye");
    assert_int_equal(rrecv(pair.client, text, sizeof text, 0), 0);
    assert_fails(rsend(pair.client, text, 1, 0), EPIPE);
    assert_int_equal(rclose(pair.client), 0);
    assert_int_equal(open_descriptors(), descriptors);
}

static void a_refused_connection_says_so(void **state)
{
    (void)state;
    const union address nobody = address_of("node2", 7020);
    int socket = small_socket(SOCK_STREAM);
    assert_fails(rsend(socket, "", 1, 0), ENOTCONN);
    assert_fails(rconnect(socket, &nobody.any, sizeof nobody), ECONNREFUSED);
    rclose(socket);

    socket = small_socket(SOCK_STREAM | SOCK_NONBLOCK);
    assert_fails(rconnect(socket, &nobody.any, sizeof nobody), EINPROGRESS);
    assert_true(poll_one(socket, POLLOUT, PATIENCE_MS) & POLLERR);
    int error = 0;
    assert_int_equal(rgetsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}),
                     0);
    assert_int_equal(error, ECONNREFUSED);
    assert_fails(rsetsockopt(socket, SOL_SOCKET, SO_BROADCAST, &error, sizeof error), EOPNOTSUPP);
    rclose(socket);
}

static void select_and_epoll_mix_rsockets_with_files(void **state)
{
    (void)state;
    struct pair pair = connect_pair();
    int pipe_ends[2];
    assert_int_equal(pipe(pipe_ends), 0);
    const int set = repoll_create(0);
    struct epoll_event interest = {EPOLLIN | EPOLLONESHOT, {.u32 = 1}};
    assert_int_equal(repoll_ctl(set, EPOLL_CTL_ADD, pair.server, &interest), 0);
    assert_fails(repoll_ctl(set, EPOLL_CTL_ADD, pair.server, &interest), EEXIST);
    interest = (struct epoll_event){EPOLLIN, {.u32 = 2}};
    assert_int_equal(repoll_ctl(set, EPOLL_CTL_ADD, pipe_ends[0], &interest), 0);
    struct epoll_event ready[2];
    assert_int_equal(repoll_wait(set, ready, 2, 1), 0);

    assert_int_equal(rwrite(pair.client, "x", 1), 1);
    assert_int_equal(repoll_wait(set, ready, 2, PATIENCE_MS), 1);
    assert_int_equal(ready[0].data.u32, 1);
    assert_int_equal(write(pipe_ends[1], "x", 1), 1);
    assert_int_equal(repoll_wait(set, ready, 2, PATIENCE_MS), 1);
    assert_int_equal(ready[0].data.u32, 2);

    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(pair.client, &readable);
    FD_SET(pair.server, &readable);
    FD_SET(pipe_ends[0], &readable);
    assert_int_equal(rselect(FD_SETSIZE, &readable, NULL, NULL, NULL), 2);
    assert_false(FD_ISSET(pair.client, &readable));
    assert_int_equal(rclose(set), 0);
    close(pipe_ends[0]);
    close(pipe_ends[1]);
    close_pair(pair);
}

static void hand_over(int from, int to)
{
    char token = 0;
    assert_int_equal(rwrite(from, &token, 1), 1);
    assert_int_equal(rread(to, &token, 1), 1);
}

static void mapped_writes_land_in_order_with_the_stream(void **state)
{
    (void)state;
    struct pair pair = connect_pair();
    static uint8_t source[LONGEST_PIECE];
    static uint8_t target[LONGEST_PIECE + 1];
    for (size_t i = 0; i < sizeof source; i++) {
        source[i] = byte_at(i);
    }
    assert_int_equal(riomap(pair.server, target, sizeof target, PROT_WRITE, 0, 100), 100);
    assert_fails(riomap(pair.server, source, 1, PROT_WRITE, 0, -1), ENOMEM);
    hand_over(pair.server, pair.client);
    assert_fails((ssize_t)riowrite(pair.client, source, 1, 99, 0), EINVAL);
    assert_int_equal(riowrite(pair.client, source, sizeof source, 101, 0), sizeof source);
    hand_over(pair.client, pair.server);
    assert_memory_equal(target + 1, source, sizeof source);

    assert_int_equal(riounmap(pair.server, target, sizeof target), 0);
    hand_over(pair.server, pair.client);
    assert_fails((ssize_t)riowrite(pair.client, source, 1, 101, 0), EINVAL);
    close_pair(pair);
}

static void datagrams_keep_their_bounds_and_their_sender(void **state)
{
    (void)state;
    const struct pair pair = {small_socket(SOCK_DGRAM), small_socket(SOCK_DGRAM)};
    const union address server = bind_anywhere(pair.server);
    static char text[8192];
    assert_fails(rsend(pair.client, "x", 1, 0), EDESTADDRREQ);
    assert_int_equal(rconnect(pair.client, &server.any, sizeof server), 0);
    assert_fails(rsend(pair.client, text, sizeof text, 0), EMSGSIZE);
    union address sender;
    for (int round = 0; round < 40; round++) {
        assert_int_equal(rsend(pair.client, "one and more", 12, 0), 12);
        assert_int_equal(rsend(pair.client, "two", 4, 0), 4);
        assert_int_equal(rrecv(pair.server, text, 3, 0), 3);
        assert_int_equal(
            rrecvfrom(pair.server, text, 99, 0, &sender.any, &(socklen_t){sizeof sender}), 4);
        assert_string_equal(text, "two");
    }

    const int stranger = small_socket(SOCK_DGRAM);
    assert_int_equal(rsendto(stranger, "noise", 6, 0, &sender.any, sizeof sender), 6);
    assert_int_equal(rsendto(pair.server, "answer", 7, 0, &sender.any, sizeof sender), 7);
    assert_int_equal(rread(pair.client, text, sizeof text), 7);
    assert_string_equal(text, "answer");
    assert_fails(rrecv(pair.client, text, 1, MSG_DONTWAIT), EAGAIN);
    rclose(stranger);
    close_pair(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(four_threads_stream_both_ways_in_random_pieces),
        cmocka_unit_test(a_full_stream_blocks_until_it_is_read),
        cmocka_unit_test(data_outlives_its_senders_close),
        cmocka_unit_test(a_refused_connection_says_so),
        cmocka_unit_test(select_and_epoll_mix_rsockets_with_files),
        cmocka_unit_test(mapped_writes_land_in_order_with_the_stream),
        cmocka_unit_test(datagrams_keep_their_bounds_and_their_sender),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
