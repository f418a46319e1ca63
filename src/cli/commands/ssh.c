#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "cli/launch/environment.h"
#include "cli/options/inherited.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* OpenSSH's options, by letter. Those about the connection mean nothing here, and are skipped. */
static const char skipped_switches[] = "46AaCgKkMqTtvXxYy";
static const char skipped_with_value[] = "BbcEeFIiJlmoPpS";
/* These ask for something other than running a command and waiting for it. */
static const char refused[] = "DfGLNOQRsVWw";

enum {
    SSH_WORDS_MAX = 256,
};

struct session {
    const char *host;
    char **command;
    bool no_input;
};

/* Reads one word of options, and leaves `*words` at the last word used. */
static bool read_options(struct session *session, char ***words, struct vb_error *error)
{
    for (const char *letter = **words + 1; *letter != '\0'; letter++) {
        if (strchr(skipped_with_value, *letter) != NULL) {
            return letter[1] != '\0' || *++*words != NULL ||
                   vb_fail_usage(error, "ssh option -%c needs a value", *letter);
        }
        if (strchr(refused, *letter) != NULL) {
            return vb_fail_usage(error, "ssh option -%c: %s", *letter, strerror(EOPNOTSUPP));
        }
        if (*letter == 'n') {
            session->no_input = true;
        } else if (strchr(skipped_switches, *letter) == NULL) {
            return vb_fail_usage(error, "unknown ssh option -%c", *letter);
        }
    }
    return true;
}

/* As with ssh, options may come before and after the host. */
static bool read_session(struct session *session, char **words, struct vb_error *error)
{
    for (; *words != NULL && (**words == '-' || session->host == NULL); words++) {
        if (**words != '-') {
            const char *user_end = strrchr(*words, '@');
            session->host = user_end != NULL ? user_end + 1 : *words;
        } else if (strcmp(*words, "--") != 0 && !read_options(session, &words, error)) {
            return false;
        }
    }
    session->command = words;
    if (session->host == NULL) {
        vb_fail_usage(error, "ssh needs a host, as in: verbena ssh node2 hostname");
    }
    return session->host != NULL;
}

static bool find_host(const struct vb_fabric *fabric, const char *name, uint32_t *index,
                      struct vb_error *error)
{
    struct in_addr address;
    if (inet_pton(AF_INET, name, &address) == 1) {
        for (*index = 0; *index < fabric->host_count; ++*index) {
            if (vb_fabric_host(fabric, *index)->ipv4 == address.s_addr) {
                return true;
            }
        }
    }
    if (strcmp(name, "localhost") == 0 && getenv(VB_ENV_HOST) != NULL) {
        name = getenv(VB_ENV_HOST);
    }
    return vb_fabric_find_host(fabric, name, index, error);
}

/* Launchers quote for the remote shell, which gets all the words as one line. */
static char *join(char **words)
{
    size_t size = 1;
    for (char **word = words; *word != NULL; word++) {
        size += strlen(*word) + 1;
    }
    char *line = calloc(1, size);
    for (char *end = line; line != NULL && *words != NULL; words++) {
        end = stpcpy(stpcpy(end, end == line ? "" : " "), *words);
    }
    return line;
}

/* The real ssh gets the same options, and starts this command again on the host's own machine. */
_Noreturn static void go_to_machine(const struct vb_fabric *fabric, const struct vb_host *host,
                                    char **words, const struct session *session, const char *line)
{
    char *arguments[SSH_WORDS_MAX + 3] = {"ssh"};
    char destination[LOGIN_NAME_MAX + INET_ADDRSTRLEN];
    size_t count = 1;
    for (; words != session->command && count <= SSH_WORDS_MAX; words++) {
        const bool has_host = session->host >= *words && session->host <= strchr(*words, '\0');
        if (has_host) {
            snprintf(destination, sizeof destination, "%.*s%s", (int)(session->host - *words),
                     *words, inet_ntoa((struct in_addr){host->ipv4}));
        }
        arguments[count++] = has_host ? destination : *words;
    }
    size_t size = 0;
    FILE *remote = words == session->command ? open_memstream(&arguments[count], &size) : NULL;
    if (remote == NULL) {
        vb_warn("cannot pass more than %d options to ssh", SSH_WORDS_MAX);
        exit(VB_EXIT_USAGE);
    }
    fprintf(remote, "verbena ssh --name %s", fabric->name);
    vb_inherited_print(remote);
    fprintf(remote, " %s", inet_ntoa((struct in_addr){host->ipv4}));
    if (*line != '\0') {
        vb_print_shell_word(remote, line);
    }
    fclose(remote);
    vb_execute(arguments);
}

int vb_command_ssh(const struct vb_options *options)
{
    char folder[PATH_MAX];
    struct vb_error error;
    struct session session = {0};
    const struct vb_fabric *fabric = NULL;
    uint32_t host = 0;
    if (!vb_inherited_export(options, &error) ||
        !read_session(&session, options->command, &error) ||
        (fabric = vb_running_open(options, folder, &error)) == NULL ||
        !find_host(fabric, session.host, &host, &error) ||
        (!vb_fabric_host(fabric, host)->is_remote &&
         !vb_environment_enter(folder, fabric, vb_fabric_host(fabric, host), &error))) {
        return vb_error_report(&error);
    }
    char *line = NULL;
    if ((session.no_input && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0) ||
        (line = join(session.command)) == NULL) {
        vb_fail_errno(&error, "cannot start a shell on %s", session.host);
        return vb_error_report(&error);
    }
    if (vb_fabric_host(fabric, host)->is_remote) {
        go_to_machine(fabric, vb_fabric_host(fabric, host), options->command, &session, line);
    }
    vb_execute((char *[]){"/bin/sh", session.command[0] != NULL ? "-c" : NULL, line, NULL});
}
