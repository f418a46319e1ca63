/* Conversions of enum ibv_rate. */
#include "base/compiler.h"

#include <infiniband/verbs.h>

/* By the enum's value: the multiple of 2.5 Gb/s, where libibverbs defines one, and the signalling
 * rate. The last two, 800 and 1200 Gb/s, are newer than some headers. */
static const struct {
    int multiple;
    int mbps;
} rates[] = {
    [IBV_RATE_2_5_GBPS] = {1, 2500},          [IBV_RATE_5_GBPS] = {2, 5000},
    [IBV_RATE_10_GBPS] = {4, 10000},          [IBV_RATE_20_GBPS] = {8, 20000},
    [IBV_RATE_30_GBPS] = {12, 30000},         [IBV_RATE_40_GBPS] = {16, 40000},
    [IBV_RATE_60_GBPS] = {24, 60000},         [IBV_RATE_80_GBPS] = {32, 80000},
    [IBV_RATE_120_GBPS] = {48, 120000},       [IBV_RATE_14_GBPS] = {0, 14062},
    [IBV_RATE_56_GBPS] = {0, 56250},          [IBV_RATE_112_GBPS] = {0, 112500},
    [IBV_RATE_168_GBPS] = {0, 168750},        [IBV_RATE_25_GBPS] = {0, 25781},
    [IBV_RATE_100_GBPS] = {0, 103125},        [IBV_RATE_200_GBPS] = {0, 206250},
    [IBV_RATE_300_GBPS] = {0, 309375},        [IBV_RATE_28_GBPS] = {11, 28125},
    [IBV_RATE_50_GBPS] = {20, 53125},         [IBV_RATE_400_GBPS] = {160, 425000},
    [IBV_RATE_600_GBPS] = {240, 637500},      [IBV_RATE_600_GBPS + 1] = {320, 850000},
    [IBV_RATE_600_GBPS + 2] = {480, 1275000},
};

VB_EXPORT int ibv_rate_to_mult(enum ibv_rate rate)
{
    return (size_t)rate < VB_COUNT(rates) && rates[rate].multiple != 0 ? rates[rate].multiple : -1;
}

VB_EXPORT int ibv_rate_to_mbps(enum ibv_rate rate)
{
    return (size_t)rate < VB_COUNT(rates) && rates[rate].mbps != 0 ? rates[rate].mbps : -1;
}

/* Entry 0 is IBV_RATE_MAX, which is the answer for a number that names no rate. */
VB_EXPORT enum ibv_rate mult_to_ibv_rate(int mult)
{
    size_t rate = 0;
    while (rate < VB_COUNT(rates) && rates[rate].multiple != mult) {
        rate++;
    }
    return (enum ibv_rate)(rate % VB_COUNT(rates));
}

VB_EXPORT enum ibv_rate mbps_to_ibv_rate(int mbps)
{
    size_t rate = 0;
    while (rate < VB_COUNT(rates) && rates[rate].mbps != mbps) {
        rate++;
    }
    return (enum ibv_rate)(rate % VB_COUNT(rates));
}
