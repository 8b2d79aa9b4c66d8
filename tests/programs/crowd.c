/* Hosts by the thousand, on one network. Each is only a name, with its own processes, /tmp and
 * /dev/shm. It needs root.
 *
 *   crowd serve FOLDER          stands in for every host's sshd
 *   crowd FOLDER HOST COMMAND   stands in for ssh, and like it stays until the command has ended
 *
 * A host is silent while FOLDER/HOST.dead exists. Each caller's name is added to FOLDER/callers.
 * While FOLDER/no-keys exists, the crowd's hosts cannot log in to each other. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kStreams = 3, kSshFailed = 255 };

struct request {
  char host[64];
  char command[4096];
};

struct message {
  struct request request;
  struct iovec data;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(kStreams * sizeof(int))];
  struct msghdr header;
};

static const struct sockaddr_un kAddress = {AF_UNIX, "socket"};

static void prepare(struct message* message) {
  message->data = (struct iovec){&message->request, sizeof message->request};
  message->header = (struct msghdr){.msg_iov = &message->data,
                                    .msg_iovlen = 1,
                                    .msg_control = message->control,
                                    .msg_controllen = sizeof message->control};
}

static int call(const char* host, const char* command) {
  static struct message message;
  char caller[64], dead[128];
  gethostname(caller, sizeof caller);
  dprintf(open("callers", O_WRONLY | O_CREAT | O_APPEND, 0644), "%s\n", caller);
  if (strcmp(caller, "head") != 0 && access("no-keys", F_OK) == 0) {
    fprintf(stderr, "%s: Permission denied (publickey).\n", host);
    return kSshFailed;
  }
  snprintf(dead, sizeof dead, "%s.dead", host);
  if (access(dead, F_OK) == 0) pause();

  prepare(&message);
  snprintf(message.request.host, sizeof message.request.host, "%s", host);
  snprintf(message.request.command, sizeof message.request.command, "%s", command);
  struct cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = (struct cmsghdr){CMSG_LEN(kStreams * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(rights), (int[]){0, 1, 2}, kStreams * sizeof(int));

  const int server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  int status;
  if (connect(server, (const struct sockaddr*)&kAddress, sizeof kAddress) != 0 ||
      sendmsg(server, &message.header, 0) < 0 || read(server, &status, sizeof status) <= 0) {
    err(kSshFailed, "%s", host);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSshFailed;
}

/* The first process of a host, which lasts as long as any other does. */
static int be_host(void* argument) {
  static struct message message;
  const int client = *(int*)argument;
  prepare(&message);
  if (recvmsg(client, &message.header, MSG_CMSG_CLOEXEC) <= 0) return 1;
  int streams[kStreams];
  memcpy(streams, CMSG_DATA(CMSG_FIRSTHDR(&message.header)), sizeof streams);
  if (sethostname(message.request.host, strlen(message.request.host)) != 0 ||
      mount("", "/", "", MS_REC | MS_PRIVATE, "") != 0 ||
      mount("proc", "/proc", "proc", 0, "") != 0 || mount("tmpfs", "/tmp", "tmpfs", 0, "") != 0 ||
      mount("tmpfs", "/dev/shm", "tmpfs", 0, "") != 0) {
    err(1, "%s", message.request.host);
  }
  signal(SIGCHLD, SIG_DFL);
  const pid_t command = fork();
  if (command == 0) {
    for (int i = 0; i < kStreams; i++) dup2(streams[i], i);
    execle("/bin/sh", "sh", "-c", message.request.command, NULL,
           (char*[]){"PATH=/usr/bin:/bin", "HOME=/", NULL});
    _exit(127);
  }
  for (int i = 0; i < kStreams; i++) close(streams[i]);
  int status;
  for (pid_t ended; (ended = wait(&status)) > 0;) {
    if (ended == command) send(client, &status, sizeof status, MSG_NOSIGNAL);
  }
  return 0;
}

static int serve(void) {
  static _Alignas(16) char stack[1 << 16];
  const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (bind(listener, (const struct sockaddr*)&kAddress, sizeof kAddress) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    err(1, "cannot listen");
  }
  signal(SIGCHLD, SIG_IGN);
  dprintf(STDOUT_FILENO, "serving\n");
  for (int client; (client = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(client)) {
    const int own = CLONE_NEWUTS | CLONE_NEWPID | CLONE_NEWNS;
    if (clone(be_host, stack + sizeof stack, own | SIGCHLD, &client) < 0) warn("cannot start");
  }
  err(1, "cannot accept");
}

int main(int argc, char** argv) {
  const int serves = argc == 3 && strcmp(argv[1], "serve") == 0;
  if (!serves && argc != 4) errx(2, "usage: crowd serve FOLDER | crowd FOLDER HOST COMMAND");
  if (chdir(argv[serves ? 2 : 1]) != 0) err(2, "cannot enter the folder");
  return serves ? serve() : call(argv[2], argv[3]);
}
