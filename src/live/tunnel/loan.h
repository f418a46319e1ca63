/* A member that is at work anyway borrows its host's socket from the relay, which spares each frame
 * a process switch and a copy. A loan lapses unless it is renewed, so a borrower that is stopped or
 * killed holds nobody up for long. */
#pragma once

#include "live/shared/arena.h"

enum vb_loan_answer {
    VB_LOAN_REFUSED,
    VB_LOAN_NEW, /* Others may have read from the socket since this process last did. */
    VB_LOAN_RENEWED,
};

/* For one read, which must still wait while `relay_is_reading`. */
enum vb_loan_answer vb_loan_take(struct vb_socket_loan *loan, uint32_t process, uint64_t now_ns);
/* After the read, and after the last one. Both do nothing unless the process has the socket. */
void vb_loan_shorten(struct vb_socket_loan *loan, uint32_t process, uint64_t now_ns);
void vb_loan_return(struct vb_socket_loan *loan, uint32_t process);

/* For the relay: waits until nobody has the socket, and sets `relay_is_reading`. */
void vb_loan_await_end(struct vb_socket_loan *loan);
