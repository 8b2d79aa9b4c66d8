/* Stands in for NCCL, in the shape that its stacks have in public reports of hangs. A collective
 * returns at once, and the rank then spins in a synchronisation while the proxy thread spins too.
 * Built as libnccl.so. The ranks meet through files. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_int under_way;
static int rounds;

static void name_mark(char* name, size_t size, int rank) {
  snprintf(name, size, "round.%d.%d", rounds, rank);
}

static void* ncclProxyProgress(void* unused) {
  for (;;) under_way ? sched_yield() : usleep(200000);
  return unused;
}

void ncclCommInitRank(void) {
  pthread_t proxy;
  pthread_create(&proxy, NULL, ncclProxyProgress, NULL);
}

void ncclAllReduce(void) {
  char name[64];
  ++rounds;
  name_mark(name, sizeof name, atoi(getenv("MUSTER_RANK")));
  fclose(fopen(name, "w"));
  under_way = 1;
}

int fake_kernel_has_ended(void) {
  char name[64];
  for (int rank = 0; rank < atoi(getenv("MUSTER_SIZE")); ++rank) {
    name_mark(name, sizeof name, rank);
    if (access(name, F_OK) != 0) return 0;
  }
  under_way = 0;
  return 1;
}
