/* The TCP side channel. Any failure ends the program. */
#pragma once

#include <stddef.h>

/* Each returns a connected socket. */
int channel_accept(unsigned port);
int channel_connect(const char *host, unsigned port);

void channel_send(int channel, const void *bytes, size_t size);
void channel_receive(int channel, void *bytes, size_t size);
