#include "compat/host/net/ports.h"

#include "compat/host/net/borrow.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A row of /proc/net/tcp and its kin begins "N: LOCAL:PORT REMOTE:PORT STATE", in hexadecimal. */
struct row {
    const char *local_end;
    bool listening;
};

static bool split_row(const char *line, struct row *row)
{
    const char *number_end = strstr(line, ": ");
    row->local_end = number_end != NULL ? strchr(number_end + 2, ' ') : NULL;
    const char *state = row->local_end != NULL ? strchr(row->local_end + 1, ' ') : NULL;
    row->listening = state != NULL && strncmp(state, " 0A", 3) == 0;
    return state != NULL;
}

static bool table_has(enum vb_socket_kind kind, const char *wanted, bool listeners)
{
    const int file = vb_open_socket_table(kind);
    if (file < 0) {
        return false;
    }
    const size_t length = strlen(wanted);
    char text[2048];
    size_t kept = 0;
    bool found = false;
    bool more = true;
    for (ssize_t got; more && (got = read(file, text + kept, sizeof text - kept)) > 0;) {
        const char *end = text + kept + got;
        char *line = text;
        for (char *stop; more && (stop = memchr(line, '\n', end - line)) != NULL; line = stop + 1) {
            struct row row;
            *stop = '\0';
            if (split_row(line, &row) && (size_t)(row.local_end - line) >= length) {
                const bool counts = !listeners || row.listening;
                found = counts && memcmp(row.local_end - length, wanted, length) == 0;
                more = counts && !found; /* Listeners come first. */
            }
        }
        kept = end - line;
        memmove(text, line, kept);
    }
    close(file);
    return found;
}

/* A trial connection would use up a server's accept, and a trial bind could make its bind fail. */
bool vb_port_is_served(int protocol, in_port_t port)
{
    const bool tcp = protocol == IPPROTO_TCP;
    char wanted[16];
    snprintf(wanted, sizeof wanted, "%08X:%04X", vb_view()->host->ipv4, ntohs(port));
    return table_has(tcp ? VB_SOCKET_TCP : VB_SOCKET_UDP, wanted, tcp) ||
           table_has(tcp ? VB_SOCKET_TCP6 : VB_SOCKET_UDP6, wanted, tcp);
}
