// Every command of the stand-in: juju, juju-exec, juju-introspect and the hook tools.
//
// Like Juju's agent binary it takes its role from argv[0]. It only finds the right socket, sends
// its arguments and relays the answer; common/invocation.py describes the frames. It is C because
// a hook calls dozens of tools, and starting Python for each would distort every timing.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define AGENTS "/var/lib/juju/agents"

static int server;
static const char *hangup = "connection is shut down";

static _Noreturn void fail(int code, const char *format, ...) {
    va_list values;
    va_start(values, format);
    fputs("ERROR ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    exit(code);
}

static void dial(const char *what, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) fail(1, "%s: %s is too long", what, path);
    strcpy(address.sun_path, path);
    server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server >= 0 && connect(server, (struct sockaddr *)&address, sizeof address) == 0) return;
    const char *cause = strerror(errno);
    fail(1, "%s: dial unix %s: connect: %c%s", what, path, tolower(cause[0]), cause + 1);
}

static void send_all(const char *data, size_t size) {
    for (ssize_t sent; size > 0; data += sent, size -= sent)
        if ((sent = send(server, data, size, MSG_NOSIGNAL)) < 0) fail(1, "%s", hangup);
}

static void receive_all(void *buffer, size_t size) {
    if (size > 0 && recv(server, buffer, size, MSG_WAITALL) != (ssize_t)size) fail(1, "%s", hangup);
}

static void send_frame(char kind, const char *data, size_t size) {
    char header[5] = {kind};
    uint32_t length = htonl(size);
    memcpy(header + 1, &length, sizeof length);
    send_all(header, sizeof header);
    send_all(data, size);
}

static void send_text(char kind, const char *text) { send_frame(kind, text, strlen(text)); }

static void send_stdin(void) {
    static char chunk[65536];
    for (ssize_t size; (size = read(0, chunk, sizeof chunk)) > 0;) send_frame('i', chunk, size);
    send_text('.', "");
}

static _Noreturn void become(char *words, size_t size) {
    char **argv = calloc(size + 1, sizeof *argv);
    for (char *word = words, **next = argv; word < words + size; word += strlen(word) + 1)
        *next++ = word;
    execvp(argv[0], argv);
    fail(1, "cannot run %s: %s", argv[0], strerror(errno));
}

static _Noreturn void invoke(const char *scope, const char *name, char **args) {
    char folder[PATH_MAX];
    send_text('s', scope);
    send_text('d', getcwd(folder, sizeof folder) ? folder : "/");
    send_text('a', name);
    while (*args) send_text('a', *args++);
    send_text('.', "");
    for (;;) {
        char header[5];
        uint32_t size;
        receive_all(header, sizeof header);
        memcpy(&size, header + 1, sizeof size);
        size = ntohl(size);
        char *data = calloc(size + 1, 1);
        receive_all(data, size);
        switch (header[0]) {
        case 'o': fwrite(data, 1, size, stdout), fflush(stdout); break;
        case 'e': fwrite(data, 1, size, stderr); break;
        case 'i': send_stdin(); break;
        case 'b': become(data, size);
        case 'x': exit(atoi(data));
        }
        free(data);
    }
}

static char *path_of(const char *format, const char *part) {
    char *path;
    if (asprintf(&path, format, part) < 0) fail(1, "out of memory");
    return path;
}

static char *unit_folder(const char *unit) {
    char *folder = path_of(AGENTS "/unit-%s", unit);
    if (strchr(unit, '/')) *strrchr(folder, '/') = '-';
    if (access(folder, F_OK) != 0) fail(1, "unit \"%s\" not found on this machine", unit);
    return folder;
}

static char *only_unit_folder(void) {
    glob_t found;
    if (glob(AGENTS "/unit-*", 0, NULL, &found) != 0 || found.gl_pathc != 1)
        fail(2, "missing unit-name");
    return found.gl_pathv[0];
}

static _Noreturn void juju_exec(const char *name, int count, char **args) {
    const char *context = getenv("JUJU_CONTEXT_ID");
    if (context && *context)
        fail(2, "%s cannot be called from within a hook, have context \"%s\"", name, context);
    int named = count == 3 && strcmp(args[0], "-u") == 0;
    if (!named && (count < 1 || count > 2 || args[0][0] == '-'))
        fail(2, "the test bed's %s takes only: [-u] UNIT 'one shell string'", name);
    char *folder = count > 1 ? unit_folder(args[count - 2]) : only_unit_folder();
    dial("dialing juju run socket", path_of("%s/run.socket", folder));
    hangup = "r.runner.RunCommands: command execution aborted";
    invoke("", name, args + count - 1);
}

static _Noreturn void juju_introspect(const char *name, int count, char **args) {
    if (count != 2 || strncmp(args[0], "--agent=", 8) != 0)
        fail(2, "the test bed's %s takes only: --agent=unit-APP-N depengine", name);
    dial("cannot query the agent", path_of(AGENTS "/%s/introspection.socket", args[0] + 8));
    invoke("", name, args + 1);
}

static const char *required(const char *variable) {
    const char *value = getenv(variable);
    if (!value || !*value) fail(1, "%s not set", variable);
    return value;
}

int main(int argc, char **argv) {
    const char *name = basename(argv[0]);
    if (strcmp(name, "juju-exec") == 0) juju_exec(name, argc - 1, argv + 1);
    if (strcmp(name, "juju-introspect") == 0) juju_introspect(name, argc - 1, argv + 1);
    if (strcmp(name, "juju") == 0) {
        dial("cannot reach the test bed's controller", required("TESTBED_JUJU_SOCKET"));
        invoke(getenv("JUJU_MODEL") ?: "", argc > 1 ? argv[1] : "help", argv + 1 + (argc > 1));
    }
    const char *context = required("JUJU_CONTEXT_ID");
    dial("cannot reach the unit agent", required("JUJU_AGENT_SOCKET_ADDRESS"));
    invoke(context, name, argv + 1);
}
