/* unflushed HOW: rank 0 prints an error and does not flush it, as C programs seldom do.
 *
 *   abort  it then calls MPI_Abort
 *   wait   it then waits for rank 1, which exits
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  /* MPICH turns the buffer off. */
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  if (rank == 0) printf("Error: the grid has no cells\n");
  MPI_Barrier(MPI_COMM_WORLD);
  const int aborts = argc > 1 && strcmp(argv[1], "abort") == 0;
  if (aborts && rank == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  if (!aborts && rank == 1) exit(3);
  for (;;) MPI_Barrier(MPI_COMM_WORLD);
}
