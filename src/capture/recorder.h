/* Writes a running fabric's frames as pcap, from a thread of its own. */
#pragma once

#include "capture/filter.h"

#include <pthread.h>
#include <stdio.h>

struct vb_recorder {
    /* The caller sets these two. */
    struct vb_capture_filter filter;
    uint64_t most_frames;

    uint64_t frames;
    uint64_t missed;
    int control; /* Hangs up when the fabric stops. */
    int inlet;   /* Hangs up when the recorder wants no more. */
    int outlet;
    int write_error;
    struct pcap *format;
    struct pcap_dumper *file;
    pthread_t thread;
};

/* Moves the fabric's traffic to the packet path, and holds its frames until vb_recorder_start. */
bool vb_recorder_tap(struct vb_recorder *recorder, const char *folder, struct vb_error *error);
/* Takes over `stream`. */
bool vb_recorder_start(struct vb_recorder *recorder, FILE *stream, struct vb_error *error);
/* Writes what has been sent so far, and closes all. False when the file is not whole. */
bool vb_recorder_stop(struct vb_recorder *recorder, struct vb_error *error);
