#include "transport/syndrome.h"

/* NVIDIA does not publish these. 0x81 and 0x87 were measured on a ConnectX-6; the rest are the
 * values that users' logs commonly show, and are unconfirmed. */
uint32_t vb_vendor_error(enum ibv_wc_status status, bool receive)
{
    switch (status) {
    case IBV_WC_LOC_LEN_ERR:
        return receive ? 0xd7 : 0x69;
    case IBV_WC_LOC_QP_OP_ERR:
        return 0x68;
    case IBV_WC_LOC_PROT_ERR:
        return receive ? 0x33 : 0x51;
    case IBV_WC_WR_FLUSH_ERR:
        return 0xf9;
    case IBV_WC_MW_BIND_ERR:
        return 0x78;
    case IBV_WC_REM_INV_REQ_ERR:
        return 0x8a;
    case IBV_WC_REM_ACCESS_ERR:
        return 0x88;
    case IBV_WC_REM_OP_ERR:
        return 0x89;
    case IBV_WC_RETRY_EXC_ERR:
        return 0x81;
    case IBV_WC_RNR_RETRY_EXC_ERR:
        return 0x87;
    default:
        return 0;
    }
}
