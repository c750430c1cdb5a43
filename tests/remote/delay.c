/* delay PORT SERVER_PORT MILLISECONDS: relays loopback connections, and holds the start of each request back. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CLIENT, SERVER, BUFFER = 1 << 18 };

static int server_port, delay_ms;

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* A request starts with the client's first bytes after an answer. "100 Continue" is no answer. */
static void *relay(void *client) {
    static const char interim[] = "HTTP/1.1 100 ";
    const struct sockaddr_in address = loopback(server_port);
    struct pollfd ends[] = {{(int)(intptr_t)client, POLLIN, 0}, {socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    char *buffer = malloc(BUFFER);
    bool open = buffer != NULL && connect(ends[SERVER].fd, (const struct sockaddr *)&address, sizeof address) == 0;
    for (int end = CLIENT; end <= SERVER; end++)
        setsockopt(ends[end].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (bool answered = true; open && poll(ends, 2, -1) > 0;) {
        const int from = ends[SERVER].revents != 0 ? SERVER : CLIENT;
        const ssize_t size = read(ends[from].fd, buffer, BUFFER);
        if (from == CLIENT && answered && size > 0) usleep((useconds_t)delay_ms * 1000);
        answered =
            from == SERVER && (size < (ssize_t)sizeof interim || memcmp(buffer, interim, sizeof interim - 1) != 0);
        open = size > 0 && send(ends[!from].fd, buffer, (size_t)size, MSG_NOSIGNAL) == size;
    }
    close(ends[CLIENT].fd);
    close(ends[SERVER].fd);
    free(buffer);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    const struct sockaddr_in address = loopback((int)strtol(argv[1], NULL, 10));
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    server_port = (int)strtol(argv[2], NULL, 10);
    delay_ms = (int)strtol(argv[3], NULL, 10);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)); /* The caller has reserved the port. */
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 || listen(listener, SOMAXCONN) != 0)
        return 1;
    for (;;) {
        pthread_t thread;
        const int client = accept(listener, NULL, NULL);
        if (client < 0 || pthread_create(&thread, NULL, relay, (void *)(intptr_t)client) != 0) return 1;
        pthread_detach(thread);
    }
}
