/* The numbers and units of files and options. Units take any letter case. */
#pragma once

#include "base/text.h"
#include "model/catalog.h"

/* Decimal, or hexadecimal after 0x. */
bool vb_parse_number(const char *what, const char *text, uint64_t least, uint64_t most,
                     uint64_t *number, struct vb_error *error);

/* `30m`, `100km`, `50cm`; metres without a unit. */
bool vb_parse_length(const char *text, uint32_t *cm, struct vb_error *error);
/* `250ns`, `10us`, `5ms`, `1.5s`, `2min`, `1h`; only 0 needs no unit. */
bool vb_parse_duration(const char *text, uint64_t *ns, struct vb_error *error);
/* `4096`, `512KiB`, `2MB`. */
bool vb_parse_bytes(const char *text, uint32_t *bytes, struct vb_error *error);
/* The same up to 1 PiB, and also nccl-tests' `8M` and `1G`, which are powers of two. */
bool vb_parse_size(const char *text, uint64_t *bytes, struct vb_error *error);
/* `350M`, `70B`, `1.8T`: a count. */
bool vb_parse_amount(const char *text, uint64_t *count, struct vb_error *error);
/* `0.01` or `1%`. */
bool vb_parse_fraction(const char *text, double *fraction, struct vb_error *error);
/* `2`, `1.5` or `3:1`; at least 1. */
bool vb_parse_ratio(const char *text, double *ratio, struct vb_error *error);
/* From 256 to 4096 bytes, into the specification's code. */
bool vb_parse_mtu(const char *text, uint8_t *code, struct vb_error *error);

/* Lowers `rate` to `4xEDR`, `EDR`, `2x`, `HDR100`, or Gb/s as in `100`, `100G` and `100Gb/s`. What
 * the text leaves open stays as it is. A rate in Gb/s keeps as many lanes as it can. */
bool vb_lower_rate(struct vb_link_rate *rate, const char *text, enum vb_link_layer link_layer,
                   struct vb_error *error);
/* Exactly the form `4xEDR`. */
bool vb_parse_rate(const char *text, struct vb_link_rate *rate);
