/* The job, done by a CPU thread that makes no call to verbs. */
#include "job.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

const char initiator[] = "a CPU thread";

uint32_t *allocate_payload(void)
{
    return malloc(MESSAGE_BYTES);
}

static void *write_messages(void *argument)
{
    struct job *job = argument;
    for (uint32_t message = 0; message < MESSAGES && job->result == 0; message++) {
        compute_message(job->payload, message, 0, 1);
        post_message(job, message);
        const time_t deadline = time(NULL) + PATIENCE_S;
        do {
            job->result = poll_completion(&job->rings);
        } while (job->result == NO_COMPLETION && time(NULL) < deadline);
        job->completed += job->result == 0;
    }
    return NULL;
}

void run_job(struct job *job)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_messages, job) == 0) {
        pthread_join(thread, NULL);
    }
}
