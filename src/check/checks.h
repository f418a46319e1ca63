/* The checks, in the order in which they run. */
#pragma once

#include "check/findings.h"

void vb_check_down_links(struct vb_checker *checker);
void vb_check_link_layers(struct vb_checker *checker);
void vb_check_link_rates(struct vb_checker *checker);
void vb_check_against_plan(struct vb_checker *checker);

/* From here on the checker has tiers. */
void vb_check_slots(struct vb_checker *checker);
void vb_check_switch_rates(struct vb_checker *checker);
void vb_check_generations(struct vb_checker *checker);
void vb_check_mtus(struct vb_checker *checker);
void vb_check_buffers(struct vb_checker *checker);
void vb_check_rails(struct vb_checker *checker);
void vb_check_reach(struct vb_checker *checker);
void vb_check_uplinks(struct vb_checker *checker);
void vb_check_weak_points(struct vb_checker *checker);
void vb_check_credit_loops(struct vb_checker *checker);

/* Gives each finding its cost, and returns that of all together. */
json_t *vb_measure_costs(struct vb_checker *checker);
