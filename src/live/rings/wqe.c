#include "live/rings/wqe.h"

#include "base/compiler.h"

#include <endian.h>
#include <string.h>

enum {
    SEGMENTS_PER_BLOCK = MLX5_SEND_WQE_BB / VB_WQE_SEGMENT_BYTES,
    NUMBER_MASK = 0xffffff,
    PATH_BITS_MASK = 0x7f,
    FLOW_LABEL_MASK = 0xfffff,
    GID_INDEX_SHIFT = 20,
    HAS_GRH = 1 << 30,
    FENCES = MLX5_WQE_CTRL_FENCE | MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE,
    TAGS_WANT_CQE = 1 << 7,
    TAGS_HAVE_COUNT = 1 << 6,
    FIRST_ROCE_SOURCE_PORT = 0xc000,
};

/* Positions count segments, and wrap at the ring's end only when they are used. */
struct reader {
    const struct vb_wqe_ring *ring;
    uint32_t position;
    uint32_t end;
};

static uint32_t offset_of(const struct reader *reader)
{
    return reader->position % (reader->ring->blocks * SEGMENTS_PER_BLOCK) * VB_WQE_SEGMENT_BYTES;
}

/* Everything is judged from such a copy, which the program cannot change. */
static bool read_segments(struct reader *reader, void *into, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += VB_WQE_SEGMENT_BYTES, reader->position++) {
        if (reader->position == reader->end) {
            return false;
        }
        memcpy((char *)into + done, reader->ring->bytes + offset_of(reader), VB_WQE_SEGMENT_BYTES);
    }
    return true;
}

static bool choose_opcode(uint8_t opcode, struct ibv_send_wr *request)
{
    static const struct {
        bool is_known;
        uint8_t opcode;
    } opcodes[UINT8_MAX + 1] = {
        [MLX5_OPCODE_SEND] = {true, IBV_WR_SEND},
        [MLX5_OPCODE_SEND_IMM] = {true, IBV_WR_SEND_WITH_IMM},
        [MLX5_OPCODE_SEND_INVAL] = {true, IBV_WR_SEND_WITH_INV},
        [MLX5_OPCODE_RDMA_WRITE] = {true, IBV_WR_RDMA_WRITE},
        [MLX5_OPCODE_RDMA_WRITE_IMM] = {true, IBV_WR_RDMA_WRITE_WITH_IMM},
        [MLX5_OPCODE_RDMA_READ] = {true, IBV_WR_RDMA_READ},
        [MLX5_OPCODE_ATOMIC_CS] = {true, IBV_WR_ATOMIC_CMP_AND_SWP},
        [MLX5_OPCODE_ATOMIC_FA] = {true, IBV_WR_ATOMIC_FETCH_AND_ADD},
    };
    request->opcode = opcodes[opcode].opcode;
    return opcodes[opcode].is_known;
}

static bool is_atomic(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool is_send(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
           opcode == IBV_WR_SEND_WITH_INV;
}

struct mlx5_wqe_av vb_wqe_encode_address(const struct ibv_ah_attr *path, bool is_ethernet)
{
    const struct ibv_global_route *route = &path->grh;
    struct mlx5_wqe_av av = {0};
    if (is_ethernet) {
        av.stat_rate_sl = (uint8_t)((path->sl & 0x7) << 1);
        av.rlid = htobe16(ibv_flow_label_to_udp_sport(route->flow_label) | FIRST_ROCE_SOURCE_PORT);
    } else {
        av.stat_rate_sl = path->sl & 0xf;
        av.fl_mlid = path->src_path_bits & PATH_BITS_MASK;
        av.rlid = htobe16(path->dlid);
    }
    if (path->is_global) {
        av.tclass = route->traffic_class;
        av.hop_limit = route->hop_limit;
        av.grh_gid_fl = htobe32((is_ethernet ? 0 : HAS_GRH) | route->sgid_index << GID_INDEX_SHIFT |
                                (route->flow_label & FLOW_LABEL_MASK));
        memcpy(av.rgid, route->dgid.raw, sizeof av.rgid);
    }
    return av;
}

static void decode_path(const struct mlx5_wqe_av *av, bool is_ethernet, struct ibv_ah_attr *path)
{
    const uint32_t route = be32toh(av->grh_gid_fl);
    memset(path, 0, sizeof *path); /* Paths are compared by their bytes. */
    path->sl = is_ethernet ? av->stat_rate_sl >> 1 & 0x7 : av->stat_rate_sl & 0xf;
    if (!is_ethernet) {
        path->dlid = be16toh(av->rlid);
        path->src_path_bits = av->fl_mlid & PATH_BITS_MASK;
    }
    if (is_ethernet || (route & HAS_GRH) != 0) {
        path->is_global = 1;
        path->grh.flow_label = route & FLOW_LABEL_MASK;
        path->grh.sgid_index = (uint8_t)(route >> GID_INDEX_SHIFT);
        path->grh.traffic_class = av->tclass;
        path->grh.hop_limit = av->hop_limit;
        memcpy(path->grh.dgid.raw, av->rgid, sizeof av->rgid);
    }
}

/* A compact address vector ends after its first segment, and so has no GID. */
static bool read_address(struct reader *reader, struct vb_wqe_address *address)
{
    struct mlx5_wqe_av av = {0};
    if (!read_segments(reader, &av, VB_WQE_SEGMENT_BYTES)) {
        return false;
    }
    const bool is_compact = (be32toh(av.dqp_dct) & MLX5_EXTENDED_UD_AV) == 0;
    if (is_compact ? reader->ring->is_ethernet
                   : !read_segments(reader, (char *)&av + VB_WQE_SEGMENT_BYTES,
                                    sizeof av - VB_WQE_SEGMENT_BYTES)) {
        return false;
    }
    decode_path(&av, reader->ring->is_ethernet, &address->path);
    address->qpn = be32toh(av.dqp_dct) & NUMBER_MASK;
    address->key = reader->ring->transport == VB_WQE_DYNAMIC ? be64toh(av.key.dc_key)
                                                             : be32toh(av.key.qkey.qkey);
    return true;
}

static bool read_destination(struct reader *reader, struct vb_wqe *wqe)
{
    __be32 xrc[VB_WQE_SEGMENT_BYTES / sizeof(__be32)] = {0};
    switch (reader->ring->transport) {
    case VB_WQE_XRC: {
        const bool is_there = read_segments(reader, xrc, sizeof xrc);
        wqe->request.qp_type.xrc.remote_srqn = be32toh(xrc[0]) & NUMBER_MASK;
        return is_there;
    }
    case VB_WQE_DATAGRAM:
        return is_send(wqe->request.opcode) && read_address(reader, &wqe->address);
    case VB_WQE_DYNAMIC:
        return read_address(reader, &wqe->address);
    default:
        return true;
    }
}

static bool read_remote_memory(struct reader *reader, struct ibv_send_wr *request)
{
    struct mlx5_wqe_raddr_seg remote;
    struct mlx5_wqe_atomic_seg operands;
    if (!read_segments(reader, &remote, sizeof remote)) {
        return false;
    }
    if (!is_atomic(request->opcode)) {
        request->wr.rdma.remote_addr = be64toh(remote.raddr);
        request->wr.rdma.rkey = be32toh(remote.rkey);
        return true;
    }
    if (!read_segments(reader, &operands, sizeof operands)) {
        return false;
    }
    const bool swaps = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    request->wr.atomic.remote_addr = be64toh(remote.raddr);
    request->wr.atomic.rkey = be32toh(remote.rkey);
    request->wr.atomic.compare_add = be64toh(swaps ? operands.compare : operands.swap_add);
    request->wr.atomic.swap = swaps ? be64toh(operands.swap_add) : 0;
    return true;
}

/* A count of 0 stands for the largest there is, 2 GiB. */
static struct ibv_sge decode_pointer(const struct mlx5_wqe_data_seg *segment)
{
    const uint32_t length = be32toh(segment->byte_count) & ~(uint32_t)MLX5_INLINE_SEG;
    return (struct ibv_sge){be64toh(segment->addr), length != 0 ? length : UINT32_C(1) << 31,
                            be32toh(segment->lkey)};
}

static bool add_piece(struct vb_wqe *wqe, struct ibv_sge piece)
{
    if (piece.length == 0) {
        return true;
    }
    if (wqe->request.num_sge == VB_MAX_SGE) {
        return false;
    }
    wqe->sges[wqe->request.num_sge++] = piece;
    return true;
}

/* The data follows its count, which is at `offset`, and may run on at the ring's start. */
static bool add_inline_data(struct reader *reader, uint32_t offset, uint32_t length,
                            struct vb_wqe *wqe)
{
    const struct vb_wqe_ring *ring = reader->ring;
    const uint32_t start = offset + sizeof(struct mlx5_wqe_inl_data_seg);
    const uint32_t further_segments =
        (length + sizeof(struct mlx5_wqe_inl_data_seg) - 1) / VB_WQE_SEGMENT_BYTES;
    if (further_segments > reader->end - reader->position ||
        wqe->request.opcode == IBV_WR_RDMA_READ || is_atomic(wqe->request.opcode)) {
        return false;
    }
    reader->position += further_segments;
    const uint32_t first = (uint32_t)vb_min(length, ring->blocks * MLX5_SEND_WQE_BB - start);
    return add_piece(wqe, (struct ibv_sge){(uint64_t)ring->bytes + start, first, ring->lkey}) &&
           add_piece(wqe, (struct ibv_sge){(uint64_t)ring->bytes, length - first, ring->lkey});
}

static bool read_data(struct reader *reader, struct vb_wqe *wqe)
{
    struct mlx5_wqe_data_seg segment;
    for (uint32_t offset = offset_of(reader); read_segments(reader, &segment, sizeof segment);
         offset = offset_of(reader)) {
        const uint32_t count = be32toh(segment.byte_count);
        if (!((count & MLX5_INLINE_SEG) != 0
                  ? add_inline_data(reader, offset, count & ~(uint32_t)MLX5_INLINE_SEG, wqe)
                  : add_piece(wqe, decode_pointer(&segment)))) {
            return false;
        }
    }
    return true;
}

static bool read_request(struct reader *reader, const struct mlx5_wqe_ctrl_seg *control,
                         struct vb_wqe *wqe)
{
    struct ibv_send_wr *request = &wqe->request;
    if (!choose_opcode((uint8_t)be32toh(control->opmod_idx_opcode), request)) {
        return false;
    }
    request->imm_data =
        request->opcode == IBV_WR_SEND_WITH_INV ? be32toh(control->imm) : control->imm;
    return read_destination(reader, wqe) &&
           (is_send(request->opcode) || read_remote_memory(reader, request)) &&
           read_data(reader, wqe);
}

static bool read_tag_operation(struct reader *reader, struct vb_wqe *wqe)
{
    static const enum ibv_ops_wr_opcode opcodes[] = {IBV_WR_TAG_SYNC, IBV_WR_TAG_ADD,
                                                     IBV_WR_TAG_DEL};
    struct mlx5_wqe_tm_seg tags;
    struct mlx5_wqe_data_seg buffer;
    if (!read_segments(reader, &tags, sizeof tags) || tags.opcode >> 4 >= (int)VB_COUNT(opcodes)) {
        return false;
    }
    struct ibv_ops_wr *operation = &wqe->tag_operation;
    *operation = (struct ibv_ops_wr){
        .opcode = opcodes[tags.opcode >> 4],
        .flags = ((tags.flags & TAGS_WANT_CQE) != 0 ? IBV_OPS_SIGNALED : 0) |
                 ((tags.flags & TAGS_HAVE_COUNT) != 0 ? IBV_OPS_TM_SYNC : 0),
        .tm = {.unexpected_cnt = be16toh(tags.sw_cnt),
               .add = {.sg_list = wqe->sges,
                       .tag = be64toh(tags.append_tag),
                       .mask = be64toh(tags.append_mask)}},
    };
    wqe->tag_index = operation->opcode != IBV_WR_TAG_SYNC ? be16toh(tags.index) : 0;
    if (operation->opcode == IBV_WR_TAG_ADD && read_segments(reader, &buffer, sizeof buffer)) {
        operation->tm.add.num_sge = vb_wqe_decode_receive((uint8_t *)&buffer, 1, wqe->sges);
    }
    return true;
}

static unsigned decode_flags(uint8_t flags)
{
    return ((flags & MLX5_WQE_CTRL_CQ_UPDATE) != 0 ? IBV_SEND_SIGNALED : 0) |
           ((flags & MLX5_WQE_CTRL_SOLICITED) != 0 ? IBV_SEND_SOLICITED : 0) |
           ((flags & FENCES) != 0 ? IBV_SEND_FENCE : 0);
}

void vb_wqe_decode(const struct vb_wqe_ring *ring, uint16_t counter, uint32_t posted,
                   struct vb_wqe *wqe)
{
    const uint32_t start = counter * SEGMENTS_PER_BLOCK;
    struct reader reader = {ring, start, start};
    struct mlx5_wqe_ctrl_seg control;
    memcpy(&control, ring->bytes + offset_of(&reader), sizeof control);
    const uint32_t heading = be32toh(control.opmod_idx_opcode);
    const uint32_t segments = (uint8_t)be32toh(control.qpn_ds);
    const uint32_t blocks = (segments + SEGMENTS_PER_BLOCK - 1) / SEGMENTS_PER_BLOCK;
    const bool fits =
        segments != 0 && segments <= VB_WQE_MOST_SEGMENTS && blocks <= vb_min(posted, ring->blocks);

    wqe->blocks = fits ? blocks : 1;
    wqe->request = (struct ibv_send_wr){.wr_id = vb_wqe_id(counter, (uint8_t)heading),
                                        .sg_list = wqe->sges,
                                        .send_flags = decode_flags(control.fm_ce_se)};
    reader = (struct reader){ring, start + 1, start + segments};
    if (!fits || (uint16_t)(heading >> 8) != counter || be32toh(control.qpn_ds) >> 8 != ring->qpn) {
        wqe->kind = VB_WQE_MALFORMED;
    } else if ((uint8_t)heading == MLX5_OPCODE_NOP) {
        wqe->kind = VB_WQE_NOP;
    } else if ((uint8_t)heading == MLX5_OPCODE_TAG_MATCHING) {
        wqe->kind = read_tag_operation(&reader, wqe) ? VB_WQE_TAG_OPERATION : VB_WQE_MALFORMED;
    } else {
        wqe->kind = read_request(&reader, &control, wqe) ? VB_WQE_REQUEST : VB_WQE_MALFORMED;
    }
}

int vb_wqe_decode_receive(const uint8_t *segments, uint32_t most, struct ibv_sge *sges)
{
    uint32_t count = 0;
    for (; count < most; count++) {
        struct mlx5_wqe_data_seg segment;
        memcpy(&segment, segments + count * sizeof segment, sizeof segment);
        if (segment.byte_count == 0 && be32toh(segment.lkey) == MLX5_INVALID_LKEY) {
            break;
        }
        sges[count] = decode_pointer(&segment);
    }
    return (int)count;
}
