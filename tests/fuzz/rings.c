/* Work queue entries in the mlx5 layout, which a program writes as it likes. */
#include "fuzz.h"

#include "live/rings/wqe.h"

#include <stdlib.h>

enum {
    QPN = 0x1234,
    RING_KEY = 0x77,
    BLOCKS = 4,
    RING_BYTES = BLOCKS * MLX5_SEND_WQE_BB,
};

/* What the adapter knows. The ring's bytes follow it in an input. */
struct setting {
    uint8_t transport, is_ethernet, counter, posted;
};

static void start_wqe(void)
{
    static const uint8_t opcodes[] = {MLX5_OPCODE_SEND, MLX5_OPCODE_RDMA_WRITE_IMM,
                                      MLX5_OPCODE_RDMA_READ, MLX5_OPCODE_ATOMIC_FA};
    static const uint8_t segments[] = {2, 3, 3, 4};
    for (size_t i = 0; i < VB_COUNT(opcodes); i++) {
        struct {
            struct setting setting;
            struct mlx5_wqe_ctrl_seg control;
            struct mlx5_wqe_data_seg rest[3];
        } input = {0};
        mlx5dv_set_ctrl_seg(&input.control, 0, opcodes[i], 0, QPN, 0, segments[i], 0, 0);
        mlx5dv_set_data_seg(&input.rest[segments[i] - 2], i < 2 ? MLX5_INLINE_SEG | 8 : 8, 1, 4096);
        uint8_t bytes[sizeof input.setting + MLX5_SEND_WQE_BB];
        memcpy(bytes, &input, sizeof input.setting + sizeof input.control);
        memcpy(bytes + sizeof bytes - sizeof input.rest, input.rest, sizeof input.rest);
        add_sample(bytes, sizeof bytes);
    }
}

static bool take_wqe(const uint8_t *bytes, size_t length)
{
    struct setting setting;
    uint8_t *memory = malloc(RING_BYTES);
    take_record(&bytes, &length, &setting, sizeof setting);
    take_record(&bytes, &length, memory, RING_BYTES);
    const struct vb_wqe_ring ring = {.bytes = memory,
                                     .blocks = BLOCKS,
                                     .qpn = QPN,
                                     .lkey = RING_KEY,
                                     .transport = setting.transport % (VB_WQE_DYNAMIC + 1),
                                     .is_ethernet = setting.is_ethernet % 2 != 0};
    struct vb_wqe wqe;
    vb_wqe_decode(&ring, setting.counter, setting.posted + 1, &wqe);
    assert_in_range(wqe.blocks, 1, vb_min(setting.posted + 1, BLOCKS));
    const bool is_request = wqe.kind == VB_WQE_REQUEST;
    assert_true(!is_request || (wqe.request.num_sge >= 0 && wqe.request.num_sge <= VB_MAX_SGE));
    for (int i = 0; is_request && i < wqe.request.num_sge; i++) {
        /* A program may name any address itself, and then its key is checked. */
        const uint64_t offset = wqe.sges[i].addr - (uint64_t)memory;
        assert_true(offset > RING_BYTES || offset + wqe.sges[i].length <= RING_BYTES);
    }
    const uint32_t most = RING_BYTES / VB_WQE_SEGMENT_BYTES;
    assert_in_range(vb_wqe_decode_receive(memory, most, wqe.sges), 0, most);
    free(memory);
    return is_request;
}

const struct target ring_targets[] = {
    {"mlx5-wqe", start_wqe, take_wqe, .cost = 1},
    {0},
};
