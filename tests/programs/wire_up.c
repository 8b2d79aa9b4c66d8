/* What MPI_Init does over PMI-1, in a rank so small that 10,000 fit on one machine. It publishes an
 * address, waits for all the others, checks some of theirs, and prints its rank. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int server;
static char reply[2048];

/* Gives the value of the reply's last field, which has this name. */
static const char* await(const char* field) {
  size_t length = 0;
  do {
    const ssize_t count = read(server, reply + length, sizeof reply - length - 1);
    if (count <= 0) errx(1, "the server hung up");
    length += count;
  } while (reply[length - 1] != '\n');
  reply[length - 1] = '\0';
  const char* found = strstr(reply, field);
  if (!found || !strstr(reply, "rc=0")) errx(1, "the server said '%s'", reply);
  return found + strlen(field);
}

/* As long as MPICH's address for TCP. */
static const char* address_of(int rank) {
  static char address[65];
  snprintf(address, sizeof address, "%064x", rank * 2654435761U);
  return address;
}

int main(void) {
  server = atoi(getenv("PMI_FD"));
  const int rank = atoi(getenv("PMI_RANK")), size = atoi(getenv("PMI_SIZE"));
  dprintf(server, "cmd=init pmi_version=1 pmi_subversion=1\n");
  await("");
  dprintf(server, "cmd=get_my_kvsname\n");
  const char* store = strdup(await("kvsname="));
  dprintf(server, "cmd=put kvsname=%s key=address-%d value=%s\n", store, rank, address_of(rank));
  await("");
  dprintf(server, "cmd=barrier_in\n");
  await("");
  const int peers[] = {0, (rank + 1) % size, (rank + size / 2) % size, size - 1 - rank};
  for (size_t i = 0; i < sizeof peers / sizeof *peers; i++) {
    dprintf(server, "cmd=get kvsname=%s key=address-%d\n", store, peers[i]);
    if (strcmp(await("value="), address_of(peers[i])) != 0) errx(1, "a wrong address: %s", reply);
  }
  dprintf(server, "cmd=barrier_in\n");
  await("");
  dprintf(server, "cmd=finalize\n");
  await("");
  printf("%d\n", rank);
}
