/* quiet_work FILE: a healthy job that prints nothing until FILE exists. It spends nearly all its
 * time inside MPI_Allreduce, so a glance at its stacks cannot tell it from one that has hung. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  puts("working");
  fflush(stdout);
  for (int done = 0; !done;) {
    const int seen = access(argv[1], F_OK) == 0;
    MPI_Allreduce(&seen, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
