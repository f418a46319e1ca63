/* The C calls that no common tool makes. Runs on node2 of the default fabric. */
#include "base/compiler.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netdb.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

/* node2's, from the command line. */
static struct in_addr own_address;

static struct sockaddr_in own_port(in_port_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port, .sin_addr = own_address};
}

static void assert_own_entry(const struct hostent *entry)
{
    assert_non_null(entry);
    assert_string_equal(entry->h_name, "node2");
    assert_int_equal(entry->h_length, sizeof own_address);
    assert_memory_equal(entry->h_addr_list[0], &own_address, sizeof own_address);
    assert_null(entry->h_addr_list[1]);
}

/* Comes first: the host must be found although it was never needed before. */
static void the_host_outlives_the_environment(VB_UNUSED void **state)
{
    char name[sizeof "node2"];
    assert_int_equal(unsetenv("VERBENA_FABRIC") | unsetenv("VERBENA_HOST"), 0);
    assert_int_equal(gethostname(name, sizeof name), 0);
    assert_string_equal(name, "node2");
    assert_int_equal(gethostname(name, sizeof name - 1), -1);
    assert_int_equal(errno, ENAMETOOLONG);
}

static void success_leaves_errno(VB_UNUSED void **state)
{
    struct stat status;
    const struct sockaddr_in wildcard = {.sin_family = AF_INET};
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    errno = EDOM;
    const int failures = stat("/dev/infiniband/uverbs0", &status) | stat(".", &status) |
                         close(open("/sys/class/net/ib0/mtu", O_RDONLY)) |
                         bind(server, &wildcard, sizeof wildcard) | listen(server, 1);
    assert_int_equal(errno, EDOM);
    assert_int_equal(failures, 0);
    close(server);
}

static void host_entries_agree(VB_UNUSED void **state)
{
    struct hostent entry;
    struct hostent *found = NULL;
    char buffer[512];
    int problem = 0;
    assert_own_entry(gethostbyname("NODE2"));
    assert_own_entry(gethostbyname2("node2", AF_INET));
    assert_own_entry(gethostbyaddr(&own_address, sizeof own_address, AF_INET));
    gethostbyname_r("node2", &entry, buffer + 1, sizeof buffer - 1, &found, &problem);
    assert_own_entry(found);
    gethostbyname2_r("node2", AF_INET, &entry, buffer, sizeof buffer, &found, &problem);
    assert_own_entry(found);
    gethostbyaddr_r(&own_address, sizeof own_address, AF_INET, &entry, buffer, sizeof buffer,
                    &found, &problem);
    assert_own_entry(found);

    assert_int_equal(gethostbyname_r("node2", &entry, buffer, 8, &found, &problem), ERANGE);
    assert_null(found);
    assert_null(gethostbyname2("node2", AF_INET6));
    assert_int_equal(h_errno, NO_DATA);
}

static void getifaddrs_lists_the_net_device(VB_UNUSED void **state)
{
    struct ifaddrs *list = NULL;
    int entries = 0;
    assert_int_equal(getifaddrs(&list), 0);
    for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next) {
        if (strcmp(entry->ifa_name, "lo") == 0) {
            continue;
        }
        entries++;
        assert_string_equal(entry->ifa_name, "ib0");
        assert_int_equal(entry->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_LOOPBACK),
                         IFF_UP | IFF_RUNNING);
        const void *address = entry->ifa_addr;
        if (entry->ifa_addr->sa_family == AF_INET) {
            const struct sockaddr_in expected = own_port(0);
            assert_memory_equal(address, &expected, sizeof expected);
            assert_int_equal(((struct sockaddr_in *)entry->ifa_netmask)->sin_addr.s_addr,
                             inet_addr("255.255.0.0"));
        } else if (entry->ifa_addr->sa_family == AF_INET6) {
            char text[NI_MAXHOST];
            getnameinfo(address, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0,
                        NI_NUMERICHOST);
            assert_string_equal(text, "fe80::2:c903:0:2%ib0");
        } else {
            assert_int_equal(((const struct sockaddr_ll *)address)->sll_hatype, ARPHRD_INFINIBAND);
        }
    }
    assert_int_equal(entries, 3);
    freeifaddrs(list);
}

static void ioctls_describe_the_net_device(VB_UNUSED void **state)
{
    const int any = socket(AF_INET, SOCK_DGRAM, 0);
    const struct sockaddr_in expected = own_port(0);
    struct ifreq entries[4] = {0};
    struct ifconf list = {.ifc_len = sizeof entries, .ifc_req = entries};
    assert_int_equal(ioctl(any, SIOCGIFCONF, &list), 0);
    assert_int_equal(list.ifc_len, 2 * sizeof *entries);
    assert_string_equal(entries[1].ifr_name, "ib0");
    assert_memory_equal(&entries[1].ifr_addr, &expected, sizeof expected);

    struct ifreq request = {.ifr_ifindex = (int)if_nametoindex("ib0")};
    assert_int_equal(ioctl(any, SIOCGIFNAME, &request), 0);
    assert_int_equal(ioctl(any, SIOCGIFHWADDR, &request), 0);
    assert_int_equal(request.ifr_hwaddr.sa_family, ARPHRD_INFINIBAND);
    assert_int_equal(ioctl(any, SIOCSIFMTU, &request), -1);
    assert_int_equal(errno, EOPNOTSUPP);
    close(any);
}

static void netlink_answers_can_be_polled_and_peeked(VB_UNUSED void **state)
{
    const int routing = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_ROUTE);
    const struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
    } question = {{sizeof question, RTM_GETLINK, NLM_F_REQUEST, 42, 0},
                  {.ifi_index = (int)if_nametoindex("ib0")}};
    struct nlmsghdr answer[64];
    assert_int_equal(send(routing, &question, sizeof question, 0), sizeof question);
    assert_int_equal(poll(&(struct pollfd){routing, POLLIN, 0}, 1, 60000), 1);
    const ssize_t length = recv(routing, answer, 1, MSG_PEEK | MSG_TRUNC);
    assert_int_equal(recv(routing, answer, sizeof answer, 0), length);
    assert_int_equal(answer->nlmsg_len, length);
    assert_int_equal(answer->nlmsg_type, RTM_NEWLINK);
    assert_int_equal(answer->nlmsg_seq, 42);
    assert_int_equal(recv(routing, answer, sizeof answer, 0), -1);
    assert_int_equal(errno, EAGAIN);
    close(routing);
}

static void batched_datagrams_reach_localhost(VB_UNUSED void **state)
{
    const int server = socket(AF_INET, SOCK_DGRAM, 0);
    const int client = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    assert_int_equal(bind(server, &address, length) | bind(client, &address, length), 0);
    assert_int_equal(getsockname(server, &address, &length), 0);

    char byte = 'x';
    struct mmsghdr message = {.msg_hdr = {.msg_name = &address,
                                          .msg_namelen = length,
                                          .msg_iov = &(struct iovec){&byte, 1},
                                          .msg_iovlen = 1}};
    assert_int_equal(sendmmsg(client, &message, 1, 0), 1);
    assert_int_equal(poll(&(struct pollfd){server, POLLIN, 0}, 1, 60000), 1);
    assert_int_equal(recvmmsg(server, &message, 1, 0, NULL), 1);
    assert_int_equal(address.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    close(server);
    close(client);
}

static int is_infiniband(const struct dirent *entry)
{
    return strncmp(entry->d_name, "infiniband", strlen("infiniband")) == 0;
}

static void libc_listings_see_the_tree(VB_UNUSED void **state)
{
    struct dirent **entries = NULL;
    const int count = scandir("/sys/class", &entries, is_infiniband, alphasort);
    assert_in_range(count, 2, 3);
    assert_string_equal(entries[0]->d_name, "infiniband");
    assert_string_equal(entries[count - 1]->d_name, "infiniband_verbs");
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free(entries);

    glob_t found;
    assert_int_equal(glob("/sys/class/infini*/*/device/net/*", 0, NULL, &found), 0);
    assert_string_equal(found.gl_pathv[0], "/sys/class/infiniband/mlx5_0/device/net/ib0");
    globfree(&found);
}

static void streams_read_the_tree(VB_UNUSED void **state)
{
    char line[32];
    FILE *stream = fopen("/sys/class/infiniband/mlx5_0/node_desc", "re");
    assert_non_null(stream);
    assert_string_equal(fgets(line, sizeof line, stream), "node2 mlx5_0\n");
    assert_ptr_equal(freopen("/etc/hostname", "r", stream), stream);
    assert_string_equal(fgets(line, sizeof line, stream), "node2\n");
    fclose(stream);
    assert_null(fopen("/sys/class/infiniband/mlx5_0/node_desc", "w"));
    assert_int_equal(errno, EACCES);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_outlives_the_environment),
        cmocka_unit_test(success_leaves_errno),
        cmocka_unit_test(host_entries_agree),
        cmocka_unit_test(getifaddrs_lists_the_net_device),
        cmocka_unit_test(ioctls_describe_the_net_device),
        cmocka_unit_test(netlink_answers_can_be_polled_and_peeked),
        cmocka_unit_test(batched_datagrams_reach_localhost),
        cmocka_unit_test(libc_listings_see_the_tree),
        cmocka_unit_test(streams_read_the_tree),
    };
    if (argc != 2 || inet_pton(AF_INET, argv[1], &own_address) != 1) {
        fprintf(stderr, "usage: host_calls ADDRESS-OF-NODE2\n");
        return 2;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
