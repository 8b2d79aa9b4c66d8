/* laggard MODE [RANK [ARGUMENT]]: rounds of equal work, each ending in a reduction, for ever.
     balanced       nothing is wrong
     slow RANK N    that rank has N percent of the others' work
     stuck RANK     after some rounds, that rank waits for a lock that it holds
     deadlock RANK  after some rounds, that rank waits for a message that nobody sends
     io RANK FILE   that rank writes to the file and waits for the disk, in each round
     chatter        there is no work between the reductions
   ROUND in the environment is the work of a round, in thousands of steps. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static double relax(double value, long steps) {
  for (long i = 0; i < steps; i++) value = value * 0.999999 + 1e-6 * (double)(i & 7);
  return value;
}

__attribute__((noinline)) static void take_lock_twice(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  for (int i = 0; i < 2; i++) pthread_mutex_lock(&lock);
  abort();
}

__attribute__((noinline)) static void save(const char* path) {
  static char block[1 << 16];
  const int file = open(path, O_WRONLY | O_CREAT | O_SYNC, 0600);
  for (int i = 0; i < 200; i++) {
    if (write(file, block, sizeof block) < 0) abort();
  }
  close(file);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* mode = argv[1];
  const char* own_mode = argc > 2 && atoi(argv[2]) == rank ? mode : "";
  long steps = 1000 * (getenv("ROUND") ? atol(getenv("ROUND")) : 3000);
  if (strcmp(mode, "chatter") == 0) steps = 0;
  if (strcmp(own_mode, "slow") == 0) steps = steps * atol(argv[3]) / 100;

  double value = rank;
  for (long round = 0;; round++) {
    value = relax(value, steps);
    if (round == 3 && rank == 0) puts("under way"), fflush(stdout);
    if (round == 4 && strcmp(own_mode, "stuck") == 0) take_lock_twice();
    if (round == 4 && strcmp(own_mode, "deadlock") == 0)
      MPI_Recv(&value, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (round >= 4 && strcmp(own_mode, "io") == 0) save(argv[3]);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
}
