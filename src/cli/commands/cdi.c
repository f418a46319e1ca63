/* A Container Device Interface file: what a runtime must mount and set to put a container on a host
 * of a running fabric. */
#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "cli/launch/environment.h"
#include "cli/results/output.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first that lets a device's name start with a digit, and has all that is used here. */
static const char cdi_version[] = "0.5.0";
static const char vendor[] = "verbena.local";

struct listing {
    const char *folder;
    const struct vb_fabric *fabric;
    json_t *devices;
    json_t *names; /* A set. */
};

/* CDI's names have letters and digits at both ends, and some punctuation between them. */
static bool check_name(const char *what, const char *name, const char *punctuation,
                       struct vb_error *error)
{
    bool valid = true;
    for (const char *at = name; valid && *at != '\0'; at++) {
        const bool inside = at != name && at[1] != '\0';
        valid = isalnum((unsigned char)*at) || (inside && strchr(punctuation, *at) != NULL);
    }
    return valid || vb_fail_usage(error,
                                  "CDI cannot name the %s '%s': it allows letters and digits, and "
                                  "between them any of %s",
                                  what, name, punctuation);
}

/* Starting from an empty environment, what `verbena run` sets is all that there is. */
static json_t *environment_of(const struct listing *listing, const struct vb_host *host,
                              struct vb_error *error)
{
    clearenv();
    if (!vb_environment_enter(listing->folder, listing->fabric, host, error)) {
        return NULL;
    }
    json_t *variables = json_array();
    for (char **variable = environ; *variable != NULL; variable++) {
        json_array_append_new(variables, json_string(*variable));
    }
    return variables;
}

/* `device` is "" for all that the host has. */
static bool add_device(struct listing *listing, const struct vb_host *host, const char *device,
                       json_t *environment, struct vb_error *error)
{
    char name[VB_PORT_NAME_MAX];
    snprintf(name, sizeof name, "%s%s%s", host->name, *device != '\0' ? "." : "", device);
    if (!check_name("device", name, "_-.", error)) {
        return false;
    }
    if (json_object_get(listing->names, name) != NULL) {
        return vb_fail_usage(error, "'%s' would name both a host and a device", name);
    }
    json_object_set_new(listing->names, name, json_true());
    json_t *variables = json_copy(environment);
    json_array_append_new(variables, json_sprintf("%s=%s", VB_ENV_DEVICE, device));
    json_array_append_new(listing->devices, json_pack("{ss s{so}}", "name", name, "containerEdits",
                                                      "env", variables));
    return true;
}

static bool add_host(struct listing *listing, const struct vb_host *host, struct vb_error *error)
{
    json_t *environment = environment_of(listing, host, error);
    bool added = environment != NULL && add_device(listing, host, "", environment, error);
    for (uint32_t i = 0; added && i < host->adapter_count; i++) {
        const struct vb_adapter *adapter =
            vb_fabric_adapter(listing->fabric, host->first_adapter + i);
        added = add_device(listing, host, adapter->name, environment, error);
    }
    json_decref(environment);
    return added;
}

/* `only` names one host, or is NULL for all on this machine. */
static bool add_hosts(struct listing *listing, const char *only, struct vb_error *error)
{
    uint32_t index = 0;
    if (only != NULL) {
        return vb_fabric_find_host(listing->fabric, only, &index, error) &&
               add_host(listing, vb_fabric_host(listing->fabric, index), error);
    }
    bool added = true;
    for (; added && index < listing->fabric->host_count; index++) {
        const struct vb_host *host = vb_fabric_host(listing->fabric, index);
        added = host->is_remote || add_host(listing, host, error);
    }
    return added;
}

/* NULL for a path that is not UTF-8. */
static json_t *mount_of(const char *path, const char *access)
{
    return json_pack("{ss ss s[ssss]}", "hostPath", path, "containerPath", path, "options", access,
                     "nosuid", "nodev", "bind");
}

static bool write_file(const struct listing *listing, const char *path, struct vb_error *error)
{
    char libraries[PATH_MAX];
    if (!vb_find_libraries(libraries, error)) {
        return false;
    }
    json_t *document = json_pack("{ss so s{s[oo]} sO}", "cdiVersion", cdi_version, "kind",
                                 json_sprintf("%s/%s", vendor, listing->fabric->name),
                                 "containerEdits", "mounts", mount_of(libraries, "ro"),
                                 mount_of(listing->folder, "rw"), "devices", listing->devices);
    if (document == NULL) {
        return vb_fail(error, "JSON needs UTF-8 in the paths %s and %s", libraries,
                       listing->folder);
    }
    struct vb_output output;
    const bool opened = vb_output_open(&output, path, error);
    if (opened) {
        json_dumpf(document, output.stream, JSON_INDENT(2));
        fputc('\n', output.stream);
    }
    json_decref(document);
    return opened && vb_output_close(&output, error);
}

/* The name becomes the class of the file's kind. Runtimes want a letter first. */
static bool check_class(const char *name, struct vb_error *error)
{
    return check_name("fabric", name, "_-", error) &&
           (isalpha((unsigned char)*name) ||
            vb_fail_usage(error, "CDI cannot name the fabric '%s': it needs a letter first", name));
}

int vb_command_cdi(const struct vb_options *options)
{
    char folder[PATH_MAX];
    struct vb_error error;
    const struct vb_fabric *fabric = vb_running_open(options, folder, &error);
    if (fabric == NULL) {
        return vb_error_report(&error);
    }
    struct listing listing = {folder, fabric, json_array(), json_object()};
    const bool written = check_class(fabric->name, &error) &&
                         add_hosts(&listing, options->value[VB_OPTION_HOST], &error) &&
                         write_file(&listing, options->value[VB_OPTION_OUTPUT], &error);
    json_decref(listing.devices);
    json_decref(listing.names);
    vb_fabric_close(fabric);
    return written ? VB_EXIT_OK : vb_error_report(&error);
}
