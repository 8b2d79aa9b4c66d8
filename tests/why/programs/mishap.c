/* mishap MODE RANK: like fault.c, for the failures that leave a message of their own. */
#include <assert.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void give_up(const char* action) {
  perror(action);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void suffer(const char* mode) {
  if (strcmp(mode, "illegal") == 0) __builtin_trap();
  if (strcmp(mode, "kill") == 0) raise(SIGKILL);
  if (strcmp(mode, "assert") == 0) assert(mode == NULL);
  if (strcmp(mode, "bad-rank") == 0) MPI_Send(mode, 1, MPI_CHAR, 9999, 0, MPI_COMM_WORLD);
  if (strcmp(mode, "malloc") == 0 && malloc((size_t)1 << 60) == NULL) give_up("grid");
  if (strcmp(mode, "disk") == 0) {
    FILE* file = fopen("/dev/full", "w");
    if (fputs("state", file) < 0 || fclose(file) != 0) give_up("checkpoint");
  }
  if (strcmp(mode, "files") == 0) {
    while (fopen("/dev/null", "r") != NULL) continue;
    give_up("mesh");
  }
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (argc == 3 && rank == atoi(argv[2])) suffer(argv[1]);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) puts("done");
  MPI_Finalize();
  return 0;
}
