/* Registering agents. The daemon judges each registration, as Linux's MAD layer would. */
#include "base/clock.h"
#include "compat/umad/port.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Gives an errno value. */
static int ask(struct vb_umad_port *port, enum vb_letter_kind kind, uint32_t agent,
               struct vb_registration registration)
{
    _Atomic uint32_t *verdict = &port->mail.box->verdict;
    struct vb_letter *letter = vb_umad_blank_letter(port);
    if (letter == NULL) {
        return ENODEV;
    }
    *letter = (struct vb_letter){.kind = kind, .agent = agent, .registration = registration};
    atomic_store(verdict, VB_NO_VERDICT);
    vb_umad_post(port);
    while (atomic_load(verdict) == VB_NO_VERDICT) {
        const struct timespec patience = vb_timespec(100 * VB_NS_PER_MS);
        if (vb_umad_daemon_has_gone(port, 0)) {
            return ENODEV;
        }
        syscall(SYS_futex, verdict, FUTEX_WAIT, VB_NO_VERDICT, &patience, NULL, 0);
    }
    return (int)atomic_load(verdict);
}

VB_EXPORT int umad_register2(int port_fd, struct umad_reg_attr *attr, uint32_t *agent_id)
{
    if (attr == NULL || agent_id == NULL || attr->rmpp_version > UMAD_RMPP_VERSION) {
        return errno = EINVAL;
    }
    if ((attr->flags & ~UMAD_USER_RMPP) != 0) {
        attr->flags = UMAD_USER_RMPP;
        return errno = EINVAL;
    }
    struct vb_umad_port *port = vb_umad_port_hold(port_fd);
    if (port == NULL) {
        return errno;
    }
    const struct vb_registration registration = {
        .methods = {attr->method_mask[0], attr->method_mask[1]},
        .vendor = vb_class_has_vendor(attr->mgmt_class) ? attr->oui : 0,
        .class = attr->mgmt_class,
        .version = attr->mgmt_class_version,
        .whole_messages = attr->rmpp_version != 0 && attr->flags == 0,
    };
    const int cancel_state = vb_umad_begin_sending(port);
    const int agent = __builtin_ffs((int)~port->registered) - 1;
    const int cause = agent < 0 ? ENOMEM : ask(port, VB_LETTER_REGISTER, agent, registration);
    if (agent >= 0 && cause == 0) {
        port->registered |= 1U << agent;
        port->whole_messages |= (uint32_t)registration.whole_messages << agent;
        *agent_id = agent;
    }
    vb_umad_end_sending(port, cancel_state);
    return errno = cause;
}

static int register_old_style(int portid, struct umad_reg_attr attr, const long *method_mask)
{
    uint32_t agent = 0;
    if (method_mask != NULL) {
        memcpy(attr.method_mask, method_mask, sizeof attr.method_mask);
    }
    return umad_register2(portid, &attr, &agent) == 0 ? (int)agent : -EPERM;
}

VB_EXPORT int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                            long method_mask[16 / sizeof(long)])
{
    const struct umad_reg_attr attr = {.mgmt_class = mgmt_class,
                                       .mgmt_class_version = mgmt_version,
                                       .oui = UMAD_OPENIB_OUI,
                                       .rmpp_version = rmpp_version};
    return register_old_style(portid, attr, method_mask);
}

VB_EXPORT int umad_register_oui(int portid, int mgmt_class, uint8_t rmpp_version, uint8_t oui[3],
                                long method_mask[16 / sizeof(long)])
{
    if (mgmt_class > UINT8_MAX || !vb_class_has_vendor(mgmt_class)) {
        return -EINVAL;
    }
    const struct umad_reg_attr attr = {.mgmt_class = mgmt_class,
                                       .mgmt_class_version = 1,
                                       .oui = vb_field_get(oui, VB_FIELD(0, 24)),
                                       .rmpp_version = rmpp_version};
    return register_old_style(portid, attr, method_mask);
}

VB_EXPORT int umad_unregister(int portid, int agentid)
{
    struct vb_umad_port *port = vb_umad_port_hold(portid);
    if (port == NULL) {
        return -1;
    }
    const int cancel_state = vb_umad_begin_sending(port);
    const int cause =
        ask(port, VB_LETTER_UNREGISTER, agentid, (struct vb_registration){.class = 0});
    if (cause == 0) {
        port->registered &= ~(1U << agentid);
        port->whole_messages &= port->registered;
    }
    vb_umad_end_sending(port, cancel_state);
    errno = cause;
    return cause == 0 ? 0 : -1;
}
