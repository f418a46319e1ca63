/* The tag list against a plain model, and against a sender that races its owner. */
#include "unit.h"

#include "live/shared/tag_list.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum {
    SIZE = 6,
    STEPS = 100000,
    RACED_MESSAGES = 20000,
};

static struct vb_tag_list *new_list(void)
{
    struct vb_tag_list *list = calloc(1, sizeof *list + SIZE * sizeof(struct vb_tag));
    list->size = SIZE;
    return list;
}

struct model {
    struct {
        bool is_listed, is_active;
        uint64_t tag, mask, age;
    } tags[SIZE];
    uint32_t unexpected, reported;
};

static uint32_t model_match(const struct model *model, uint64_t tag)
{
    uint32_t found = VB_NO_TAG;
    for (uint32_t i = 0; i < SIZE; i++) {
        if (model->tags[i].is_listed && model->tags[i].is_active &&
            (tag & model->tags[i].mask) == (model->tags[i].tag & model->tags[i].mask) &&
            (found == VB_NO_TAG || model->tags[i].age < model->tags[found].age)) {
            found = i;
        }
    }
    return found;
}

static bool model_activate(struct model *model)
{
    for (uint32_t i = 0; i < SIZE; i++) {
        model->tags[i].is_active |= model->reported == model->unexpected;
    }
    return model->reported == model->unexpected;
}

static void receive(struct vb_tag_list *list, struct model *model)
{
    const uint64_t tag = draw(8);
    struct vb_tagged_buffer buffer;
    const uint32_t index = vb_tag_list_match(list, tag, &buffer);
    assert_int_equal(index, model_match(model, tag));
    if (draw(4) == 0) {
        vb_tag_list_unmatch(list, index, &buffer);
    } else if (index == VB_NO_TAG) {
        model->unexpected++;
    } else {
        assert_int_equal(buffer.wr_id, model->tags[index].age);
        model->tags[index].is_listed = false;
    }
}

static void behaves_as_the_model_does(VB_UNUSED void **state)
{
    struct vb_tag_list *list = new_list();
    struct model model = {0};
    uint32_t position = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        const uint32_t index = draw(SIZE);
        if (draw(2) == 0) {
            receive(list, &model);
            continue;
        }
        if (!model.tags[index].is_listed) {
            model.tags[index] = (__typeof__(model.tags[0])){true, false, draw(8), draw(8), step};
            vb_tag_list_add(list, index, model.tags[index].tag, model.tags[index].mask,
                            (struct vb_tagged_buffer){.wr_id = step, .position = position++});
        } else if (draw(3) == 0) {
            model.tags[index].is_listed = false;
            assert_true(vb_tag_list_remove(list, index));
            assert_false(vb_tag_list_remove(list, index));
        }
        model.reported += draw(model.unexpected - model.reported + 1);
        assert_int_equal(vb_tag_list_report(list, model.reported, position),
                         model_activate(&model));
        assert_int_equal(vb_tag_list_lag(list), model.unexpected - model.reported);
    }
    free(list);
}

/* For each message: the position of the tag that it took plus one, or VB_NO_TAG. */
static _Atomic uint32_t outcomes[RACED_MESSAGES];

static void *send_all(void *list)
{
    for (uint32_t i = 0; i < RACED_MESSAGES; i++) {
        struct vb_tagged_buffer buffer;
        const bool is_matched = vb_tag_list_match(list, 0, &buffer) != VB_NO_TAG;
        atomic_store(&outcomes[i], is_matched ? buffer.position + 1 : VB_NO_TAG);
        if (i % 64 == 0) {
            sched_yield();
        }
    }
    return NULL;
}

/* As MPI does: receive n is meant for message n, and is withdrawn if that came unexpected. */
static void no_message_takes_the_receive_of_an_earlier_one(VB_UNUSED void **state)
{
    struct vb_tag_list *list = new_list();
    pthread_t sender;
    uint32_t unexpected = 0;
    assert_int_equal(pthread_create(&sender, NULL, send_all, list), 0);
    for (uint32_t i = 0; i < RACED_MESSAGES; i++) {
        vb_tag_list_add(list, 0, 0, 0, (struct vb_tagged_buffer){.position = i});
        vb_tag_list_report(list, unexpected, i + 1);
        while (atomic_load(&outcomes[i]) == 0) {
            sched_yield();
        }
        if (outcomes[i] == VB_NO_TAG) {
            assert_true(vb_tag_list_remove(list, 0));
            unexpected++;
        } else {
            assert_int_equal(outcomes[i], i + 1);
        }
    }
    pthread_join(sender, NULL);
    free(list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(behaves_as_the_model_does),
        cmocka_unit_test(no_message_takes_the_receive_of_an_earlier_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
