#include "capture/recorder.h"

#include "base/clock.h"
#include "base/library.h"
#include "base/thread.h"
#include "live/fabric/control.h"
#include "wire/crc.h"
#include "wire/frame.h"

#include <endian.h>
#include <errno.h>
#include <pcap/pcap.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Wireshark reads native InfiniBand from Endace's records, which is what ibdump writes too. */
struct erf_header {
    uint64_t time; /* Little-endian seconds, with 32 bits of fraction. */
    uint8_t type;
    uint8_t flags;
    uint16_t record_length;
    uint16_t loss_count;
    uint16_t wire_length;
};

enum {
    ERF_TYPE_INFINIBAND = 21,
    ERF_VARYING_LENGTH = 0x04,
    SOCKET_BUFFER_BYTES = 16 << 20, /* The kernel grants what it may. */
};

struct entry {
    struct erf_header erf;
    uint8_t frame[VB_MAX_FRAME_BYTES];
};

static struct {
    __typeof__(pcap_close) *pcap_close;
    __typeof__(pcap_dump) *pcap_dump;
    __typeof__(pcap_dump_close) *pcap_dump_close;
    __typeof__(pcap_dump_file) *pcap_dump_file;
    __typeof__(pcap_dump_flush) *pcap_dump_flush;
    __typeof__(pcap_dump_fopen) *pcap_dump_fopen;
    __typeof__(pcap_open_dead_with_tstamp_precision) *pcap_open_dead_with_tstamp_precision;
} pcap;

/* Debian has a soname of its own for it. */
static bool load_library(struct vb_error *error)
{
    static const struct vb_import imports[] = {
        VB_IMPORT(pcap, pcap_close),
        VB_IMPORT(pcap, pcap_dump),
        VB_IMPORT(pcap, pcap_dump_close),
        VB_IMPORT(pcap, pcap_dump_file),
        VB_IMPORT(pcap, pcap_dump_flush),
        VB_IMPORT(pcap, pcap_dump_fopen),
        VB_IMPORT(pcap, pcap_open_dead_with_tstamp_precision),
        {NULL, NULL},
    };
    return vb_library_load("libpcap.so.1", "libpcap", imports, error) ||
           vb_library_load("libpcap.so.0.8", "libpcap0.8", imports, error);
}

static void write_frame(struct vb_recorder *recorder, uint64_t time_ns, struct entry *entry,
                        uint32_t length)
{
    const uint64_t seconds = time_ns / VB_NS_PER_S;
    const uint64_t ns = time_ns % VB_NS_PER_S;
    const uint8_t *start = entry->frame;
    if (!vb_fabric_is_ethernet(recorder->filter.fabric)) {
        vb_frame_seal(entry->frame, length);
        entry->erf = (struct erf_header){.time = htole64(seconds << 32 | (ns << 32) / VB_NS_PER_S),
                                         .type = ERF_TYPE_INFINIBAND,
                                         .flags = ERF_VARYING_LENGTH,
                                         .record_length = htobe16(sizeof entry->erf + length),
                                         .wire_length = htobe16(length)};
        start = (const uint8_t *)entry;
        length += sizeof entry->erf;
    }
    const struct pcap_pkthdr header = {{(time_t)seconds, (suseconds_t)ns}, length, length};
    pcap.pcap_dump((u_char *)recorder->file, &header, start);
    recorder->frames++;
}

/* Gives the frame's length, or 0 at the end. Whoever reads the file sees all before a wait. */
static uint32_t next_frame(struct vb_recorder *recorder, struct vb_tap_record *record,
                           struct entry *entry)
{
    struct iovec parts[] = {{record, sizeof *record}, {entry->frame, sizeof entry->frame}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = VB_COUNT(parts)};
    ssize_t length = recvmsg(recorder->outlet, &message, MSG_DONTWAIT);
    if (length < 0 && pcap.pcap_dump_flush(recorder->file) == 0) {
        length = TEMP_FAILURE_RETRY(recvmsg(recorder->outlet, &message, 0));
    }
    return length > (ssize_t)(sizeof *record + VB_BTH_BYTES) ? (uint32_t)(length - sizeof *record)
                                                             : 0;
}

static void *record_frames(void *argument)
{
    struct vb_recorder *recorder = argument;
    FILE *stream = pcap.pcap_dump_file(recorder->file);
    struct vb_tap_record record;
    struct entry entry;
    uint32_t length = 0;
    while (recorder->frames < recorder->most_frames && ferror(stream) == 0 &&
           (length = next_frame(recorder, &record, &entry)) != 0) {
        recorder->missed += record.missed;
        if (vb_capture_keeps(&recorder->filter, &record, entry.frame, length)) {
            write_frame(recorder, record.time_ns, &entry, length);
        }
    }
    if (ferror(stream) != 0 || pcap.pcap_dump_flush(recorder->file) != 0) {
        recorder->write_error = errno;
    }
    pcap.pcap_dump_close(recorder->file);
    shutdown(recorder->outlet, SHUT_RDWR);
    return NULL;
}

bool vb_recorder_tap(struct vb_recorder *recorder, const char *folder, struct vb_error *error)
{
    const int buffer_bytes = SOCKET_BUFFER_BYTES;
    const struct timeval patience = {.tv_usec = VB_TAP_PATIENCE_MS * 1000L};
    int ends[2];
    if (!load_library(error) || !vb_crc32_load(error)) {
        return false;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ||
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes) != 0 ||
        setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0) {
        return vb_fail_errno(error, "cannot make the capture's socket");
    }
    recorder->inlet = ends[0];
    recorder->outlet = ends[1];
    recorder->control = vb_socket_connect(folder, VB_CONTROL_SOCKET);

    struct vb_reply reply;
    const struct vb_request request = {.kind = VB_REQUEST_CAPTURE};
    if (recorder->control >= 0 && vb_control_exchange(recorder->control, request, &reply, ends)) {
        return true;
    }
    return errno == EBUSY ? vb_fail(error, "this fabric has a capture already, and takes only one")
                          : vb_fail_errno(error, "cannot reach the fabric's daemon");
}

bool vb_recorder_start(struct vb_recorder *recorder, FILE *stream, struct vb_error *error)
{
    const int link_type = vb_fabric_is_ethernet(recorder->filter.fabric) ? DLT_EN10MB : DLT_ERF;
    recorder->format = pcap.pcap_open_dead_with_tstamp_precision(link_type, UINT16_MAX,
                                                                 PCAP_TSTAMP_PRECISION_NANO);
    if (recorder->format == NULL ||
        (recorder->file = pcap.pcap_dump_fopen(recorder->format, stream)) == NULL) {
        return vb_fail_errno(error, "cannot write the capture");
    }
    /* Signals are for the command, and a reader that goes away is a failed write. */
    errno = vb_thread_start(&recorder->thread, record_frames, recorder);
    return errno == 0 || vb_fail_errno(error, "cannot start the capture's thread");
}

bool vb_recorder_stop(struct vb_recorder *recorder, struct vb_error *error)
{
    close(recorder->control);
    shutdown(recorder->inlet, SHUT_WR);
    pthread_join(recorder->thread, NULL);
    pcap.pcap_close(recorder->format);
    close(recorder->inlet);
    close(recorder->outlet);
    /* Closing Wireshark is how a streamed capture ends. */
    errno = recorder->write_error;
    return errno == 0 || errno == EPIPE || vb_fail_errno(error, "cannot write the capture");
}
