/* The job, done by one CUDA kernel. While it runs, the CPU only waits for it. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char initiator[] = "a CUDA kernel";

enum {
    THREADS = 256
};

static void require(cudaError_t error, const char *what)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(error));
        exit(1);
    }
}

uint32_t *allocate_payload(void)
{
    uint32_t *payload = NULL;
    require(cudaMalloc(&payload, MESSAGE_BYTES), "cudaMalloc");
    return payload;
}

static __device__ uint64_t now_ns(void)
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

static __global__ void write_messages(struct job *job)
{
    for (uint32_t message = 0; message < MESSAGES && job->result == 0; message++) {
        compute_message(job->payload, message, threadIdx.x, blockDim.x);
        __syncthreads();
        if (threadIdx.x == 0) {
            post_message(job, message);
            const uint64_t deadline_ns = now_ns() + PATIENCE_S * UINT64_C(1000000000);
            do {
                job->result = poll_completion(&job->rings);
            } while (job->result == NO_COMPLETION && now_ns() < deadline_ns);
            job->completed += job->result == 0;
        }
        __syncthreads();
    }
}

/* Maps the pages of [*pointer, *pointer + bytes) into the GPU, and points to them there. A real
 * adapter's doorbell is not memory, and would need cudaHostRegisterIoMemory as well. */
template <typename T> static void share(T **pointer, size_t bytes)
{
    const uintptr_t page = sysconf(_SC_PAGESIZE);
    const uintptr_t start = (uintptr_t)*pointer / page * page;
    const uintptr_t end = ((uintptr_t)*pointer + bytes + page - 1) / page * page;
    require(cudaHostRegister((void *)start, end - start, cudaHostRegisterMapped),
            "cudaHostRegister");
    require(cudaHostGetDevicePointer((void **)pointer, *pointer, 0), "cudaHostGetDevicePointer");
}

void run_job(struct job *job)
{
    struct mlx5dv_qp *qp = &job->rings.qp;
    struct mlx5dv_cq *cq = &job->rings.cq;
    share(&qp->sq.buf, qp->sq.wqe_cnt * qp->sq.stride);
    share(&qp->dbrec, 2 * sizeof *qp->dbrec);
    share(&qp->bf.reg, sizeof(uint64_t));
    share(&cq->buf, cq->cqe_cnt * cq->cqe_size);
    share(&cq->dbrec, sizeof *cq->dbrec);

    struct job *on_gpu = NULL;
    require(cudaMalloc(&on_gpu, sizeof *job), "cudaMalloc");
    require(cudaMemcpy(on_gpu, job, sizeof *job, cudaMemcpyHostToDevice), "cudaMemcpy");
    write_messages<<<1, THREADS>>>(on_gpu);
    require(cudaGetLastError(), "the launch");
    require(cudaDeviceSynchronize(), "the kernel");
    require(cudaMemcpy(job, on_gpu, sizeof *job, cudaMemcpyDeviceToHost), "cudaMemcpy");
}
