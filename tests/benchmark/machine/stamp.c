// Stands at /usr/bin/juju-exec: tells instruments.py that a kick has started, and becomes the client.
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define ADDRESS "\0kicker-bench"

int main(int argc, char **argv) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char note[256];
    int size = snprintf(note, sizeof note, "%.200s %d %lld.%09ld", argc > 2 ? argv[2] : "-",
                        getpid(), (long long)now.tv_sec, now.tv_nsec);
    struct sockaddr_un to = {AF_UNIX, ADDRESS};
    sendto(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), note, size, MSG_DONTWAIT,
           (struct sockaddr *)&to, offsetof(struct sockaddr_un, sun_path) + sizeof ADDRESS - 1);
    execv("/opt/bench/juju-exec", argv);
    perror("cannot run /opt/bench/juju-exec");
    return 1;
}
