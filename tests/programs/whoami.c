/* whoami: each rank prints what its MPI library believes about the job's layout. */
#include <mpi.h>
#include <stdio.h>

static int attribute(int key) {
  int *value, found;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

int main(int argc, char** argv) {
  int rank, neighbours;
  MPI_Comm host;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  printf("rank %d program %d sharing %d universe %d\n", rank, attribute(MPI_APPNUM), neighbours,
         attribute(MPI_UNIVERSE_SIZE));
  MPI_Finalize();
  return 0;
}
