/* fault MODE RANK: an MPI job in which one chosen rank misbehaves.
 *
 * Every rank prints "rank R of N on HOST pid P" and all meet at a barrier. Then RANK calls the
 * function named below while the others wait in a second barrier, inside wait_for_everyone.
 *
 *   segv         fault_segv         writes through a null pointer
 *   abort        fault_abort        calls MPI_Abort with code 7
 *   exit         fault_exit         exits with status 3
 *   no-finalize  fault_no_finalize  exits with status 0 without calling MPI_Finalize
 *   hang         fault_hang         sleeps for ever
 *   oom          fault_oom          touches 1 GiB, then carries on if nothing has stopped it
 *   sleep        fault_sleep        every rank sleeps FAULT_SECONDS (default 5), then carries on
 *
 * If the job gets to the end, rank 0 prints "done". Bad arguments give status 2.
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These functions must show up by name in a backtrace, whatever the optimisation level. */
#define OWN_FRAME __attribute__((noinline, optimize("no-optimize-sibling-calls")))

enum { PAGE_BYTES = 4096, MIB = 1 << 20, OOM_BOUND_MIB = 1024, DEFAULT_SLEEP_SECONDS = 5 };

OWN_FRAME void fault_segv(void) {
  volatile int* volatile nowhere = NULL;
  *nowhere = 1;
}

OWN_FRAME void fault_abort(void) { MPI_Abort(MPI_COMM_WORLD, 7); }

OWN_FRAME void fault_exit(void) { exit(3); }

OWN_FRAME void fault_no_finalize(void) { exit(0); }

OWN_FRAME void fault_hang(void) {
  for (;;) sleep(1);
}

/* The memory is never freed, so that it stays resident until the job ends. */
OWN_FRAME void fault_oom(void) {
  for (int mib = 0; mib < OOM_BOUND_MIB; mib++) {
    volatile char* block = malloc(MIB);
    if (block == NULL) {
      fprintf(stderr, "fault: out of memory after %d MiB\n", mib);
      exit(4);
    }
    for (int offset = 0; offset < MIB; offset += PAGE_BYTES) block[offset] = 1;
  }
  printf("touched %d MiB\n", OOM_BOUND_MIB);
}

OWN_FRAME void fault_sleep(void) {
  const char* setting = getenv("FAULT_SECONDS");
  unsigned left = setting != NULL ? (unsigned)atoi(setting) : DEFAULT_SLEEP_SECONDS;
  while (left > 0) left = sleep(left);
}

OWN_FRAME void wait_for_everyone(void) { MPI_Barrier(MPI_COMM_WORLD); }

struct mode {
  const char* name;
  void (*act)(void);
  int on_every_rank;
};

static const struct mode modes[] = {
    {"segv", fault_segv, 0},   {"abort", fault_abort, 0},
    {"exit", fault_exit, 0},   {"no-finalize", fault_no_finalize, 0},
    {"hang", fault_hang, 0},   {"oom", fault_oom, 0},
    {"sleep", fault_sleep, 1},
};

static const struct mode* find_mode(const char* name) {
  for (size_t i = 0; i < sizeof modes / sizeof modes[0]; i++) {
    if (strcmp(modes[i].name, name) == 0) return &modes[i];
  }
  return NULL;
}

/* Returns -1 unless the text is a number from 0 to size - 1. */
static int parse_rank(const char* text, int size) {
  char* end;
  const long rank = strtol(text, &end, 10);
  return end != text && *end == '\0' && rank >= 0 && rank < size ? (int)rank : -1;
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  const struct mode* mode = argc == 3 ? find_mode(argv[1]) : NULL;
  const int culprit = argc == 3 ? parse_rank(argv[2], size) : -1;
  if (mode == NULL || culprit < 0) {
    if (rank == 0) fputs("usage: fault segv|abort|exit|no-finalize|hang|oom|sleep RANK\n", stderr);
    MPI_Finalize();
    return 2;
  }

  char host[256] = "";
  gethostname(host, sizeof host - 1);
  printf("rank %d of %d on %s pid %ld\n", rank, size, host, (long)getpid());
  fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);

  if (rank == culprit || mode->on_every_rank) mode->act();
  wait_for_everyone();

  if (rank == 0) puts("done");
  MPI_Finalize();
  return 0;
}
