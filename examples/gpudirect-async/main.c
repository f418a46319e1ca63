/* GPUDirect Async: the CPU connects a queue pair, and hands its rings to whoever runs the job.
 *
 *   PROGRAM          waits for a client, and checks what it wrote
 *   PROGRAM HOST     writes to HOST */
#include "connection.h"
#include "job.h"

#include <errno.h>
#include <stdio.h>

static int serve(void)
{
    static uint32_t messages[MESSAGES][MESSAGE_WORDS];
    await_writes(messages, sizeof messages);

    unsigned wrong = 0;
    for (uint32_t message = 0; message < MESSAGES; message++) {
        for (uint32_t i = 0; i < MESSAGE_WORDS; i++) {
            wrong += messages[message][i] != EXPECTED_WORD(message, i);
        }
    }
    printf("received %d messages of %d bytes: %u words wrong\n", MESSAGES, MESSAGE_BYTES, wrong);
    return wrong != 0;
}

static int write_to(const char *host)
{
    struct job job = {.payload = allocate_payload()};
    struct target target;
    struct rdma_cm_id *id = connect_to(host, &target);
    const struct ibv_mr *region = ibv_reg_mr(id->pd, job.payload, MESSAGE_BYTES, 0);
    require(region != NULL, "ibv_reg_mr");
    job.first = (struct write_request){.address = (uintptr_t)job.payload,
                                       .length = MESSAGE_BYTES,
                                       .key = region->lkey,
                                       .remote_address = target.address,
                                       .remote_key = target.key};

    struct mlx5dv_obj objects = {.qp = {id->qp, &job.rings.qp}, .cq = {id->send_cq, &job.rings.cq}};
    errno = mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ);
    require(errno == 0, "mlx5dv_init_obj");
    job.rings.qp_number = id->qp->qp_num;

    run_job(&job);
    printf("%s posted and completed %u writes\n", initiator, job.completed);
    if (job.result == NO_COMPLETION) {
        fputs("the next one never completed\n", stderr);
    } else if (job.result != 0) {
        fprintf(stderr, "the next one failed with syndrome %#x\n", job.result);
    }
    return job.completed != MESSAGES;
}

int main(int argc, char **argv)
{
    return argc > 1 ? write_to(argv[1]) : serve();
}
