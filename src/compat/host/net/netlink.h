/* Puts our answers into a program's conversation on a routing or RDMA netlink socket.
 *
 * A question that we must answer goes to the kernel under an unknown type. The kernel's refusal
 * quotes it, and is exchanged for the answer when the program receives it. So the socket polls and
 * blocks as usual, and nothing is kept between the two calls. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Makes no system call for other sockets. */
bool vb_netlink_is_routing(int socket);

/* As sendmsg and recvmsg. */
ssize_t vb_netlink_send(int socket, const struct msghdr *message, int flags);
ssize_t vb_netlink_receive(int socket, struct msghdr *message, int flags);
