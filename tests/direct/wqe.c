/* The WQE decoder, on its own. */
#include "unit.h"

#include "live/rings/wqe.h"

#include <stdlib.h>

enum {
    QPN = 0x1234,
    RING_KEY = 0x77,
};

static void write_control(uint8_t *ring, uint32_t blocks, uint16_t counter, uint8_t opcode,
                          uint8_t segments)
{
    mlx5dv_set_ctrl_seg((void *)(ring + (size_t)(counter % blocks) * MLX5_SEND_WQE_BB), counter,
                        opcode, 0, QPN, 0, segments, 0, 0);
}

/* Noise, in which small lengths of inline data are common. */
static void fill_with_noise(uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i += sizeof(uint32_t)) {
        const uint32_t word =
            htobe32(draw(3) == 0 ? MLX5_INLINE_SEG | draw(100) : draw(UINT32_MAX) >> draw(2));
        memcpy(bytes + i, &word, sizeof word);
    }
}

static void any_bytes_decode_within_the_ring_and_what_was_posted(VB_UNUSED void **state)
{
    unsigned inline_pieces = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const uint32_t blocks = 1U << draw(4);
        const size_t length = (size_t)blocks * MLX5_SEND_WQE_BB;
        const uint16_t counter = (uint16_t)draw(UINT16_MAX + 1);
        const uint32_t posted = 1 + draw(20);
        uint8_t *bytes = malloc(length);
        fill_with_noise(bytes, length);
        write_control(bytes, blocks, counter,
                      (uint8_t)(draw(10) == 0 ? MLX5_OPCODE_TAG_MATCHING : 8 + draw(12)),
                      (uint8_t)draw(blocks * 5));
        const struct vb_wqe_ring ring = {bytes, blocks, QPN, RING_KEY, draw(4), draw(2) == 0};
        struct vb_wqe wqe;
        vb_wqe_decode(&ring, counter, posted, &wqe);

        assert_in_range(wqe.blocks, 1, vb_min(posted, blocks));
        assert_int_equal((uint16_t)wqe.request.wr_id, counter);
        assert_in_range(wqe.request.num_sge, 0, VB_MAX_SGE);
        for (int i = 0; wqe.kind == VB_WQE_REQUEST && i < wqe.request.num_sge; i++) {
            if (wqe.sges[i].lkey == RING_KEY) {
                assert_in_range(wqe.sges[i].addr - (uint64_t)bytes, 0, length - wqe.sges[i].length);
                inline_pieces++;
            }
        }
        free(bytes);
    }
    assert_true(inline_pieces > 100);
}

static void a_path_survives_its_address_vector(VB_UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        const bool is_ethernet = draw(2) == 0;
        struct ibv_ah_attr path;
        memset(&path, 0, sizeof path);
        path.sl = (uint8_t)draw(is_ethernet ? 8 : 16);
        path.dlid = is_ethernet ? 0 : (uint16_t)draw(UINT16_MAX);
        path.src_path_bits = is_ethernet ? 0 : (uint8_t)draw(128);
        path.is_global = is_ethernet || draw(2) == 0;
        if (path.is_global) {
            fill_with_noise(path.grh.dgid.raw, sizeof path.grh.dgid);
            path.grh.flow_label = (uint32_t)draw(1 << 20);
            path.grh.sgid_index = (uint8_t)draw(256);
            path.grh.hop_limit = (uint8_t)draw(256);
            path.grh.traffic_class = (uint8_t)draw(256);
        }
        struct {
            struct mlx5_wqe_ctrl_seg control;
            struct mlx5_wqe_av av;
        } block = {.av = vb_wqe_encode_address(&path, is_ethernet)};
        const bool is_compact = !path.is_global && draw(2) == 0;
        block.av.dqp_dct = htobe32(99 | (is_compact ? 0 : MLX5_EXTENDED_UD_AV));
        block.av.key.dc_key = htobe64(round);
        write_control((uint8_t *)&block, 1, 0, MLX5_OPCODE_SEND, is_compact ? 2 : 4);

        const struct vb_wqe_ring ring = {(uint8_t *)&block, 1,          QPN, RING_KEY,
                                         VB_WQE_DYNAMIC,    is_ethernet};
        struct vb_wqe wqe;
        vb_wqe_decode(&ring, 0, 1, &wqe);
        assert_int_equal(wqe.kind, VB_WQE_REQUEST);
        assert_memory_equal(&wqe.address.path, &path, sizeof path);
        assert_int_equal(wqe.address.qpn, 99);
        assert_int_equal(wqe.address.key, round);
    }
}

static void an_xrc_wqe_names_its_shared_receive_queue(VB_UNUSED void **state)
{
    __be32 block[MLX5_SEND_WQE_BB / sizeof(__be32)] = {[4] = htobe32(0x4321), [8] = htobe32(12)};
    write_control((uint8_t *)block, 1, 0, MLX5_OPCODE_SEND, 3);
    const struct vb_wqe_ring ring = {(uint8_t *)block, 1, QPN, RING_KEY, VB_WQE_XRC, false};
    struct vb_wqe wqe;
    vb_wqe_decode(&ring, 0, 1, &wqe);
    assert_int_equal(wqe.kind, VB_WQE_REQUEST);
    assert_int_equal(wqe.request.qp_type.xrc.remote_srqn, 0x4321);
    assert_int_equal(wqe.request.num_sge, 1);
    assert_int_equal(wqe.sges[0].length, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_decode_within_the_ring_and_what_was_posted),
        cmocka_unit_test(a_path_survives_its_address_vector),
        cmocka_unit_test(an_xrc_wqe_names_its_shared_receive_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
