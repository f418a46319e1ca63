/* Memory windows: keys that open part of a region to peers, and are bound by send requests. */
#pragma once

#include "live/adapter/domains.h"
#include "live/memory/keys.h"

struct ibv_mw *vb_window_alloc(struct ibv_pd *pd, enum ibv_mw_type type);
int vb_window_dealloc(struct ibv_mw *mw);

/* Carries out a bind request that was posted on `user`'s queue pair. */
enum ibv_wc_status vb_window_bind(const struct ibv_send_wr *request, struct vb_key_user user);
enum ibv_wc_status vb_window_invalidate(uint32_t key, struct vb_key_user user);

/* Needs the control lock. */
bool vb_region_has_windows(uint32_t region_key);
