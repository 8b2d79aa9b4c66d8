/* bulk: rank 0 sends rank 1 a message so large that, on one host, a library would rather read it
 * straight from the sender's memory. Rank 1 prints "arrived whole", or gives status 1. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 20 };
static int numbers[COUNT];

int main(int argc, char** argv) {
  int rank, wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    for (int i = 0; i < COUNT; i++) numbers[i] = i;
    MPI_Send(numbers, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else if (rank == 1) {
    MPI_Recv(numbers, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) wrong |= numbers[i] != i;
    if (!wrong) puts("arrived whole");
  }
  MPI_Finalize();
  return wrong;
}
