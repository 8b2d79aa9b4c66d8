/* Counts until the file "go" appears. At SIGTERM each rank saves its count, and takes two seconds
 * over it, as a real checkpoint would. The next run goes on from there. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t was_told = 0;

static void note(int signal_number) { was_told = signal_number; }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  signal(SIGTERM, note);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char path[32];
  snprintf(path, sizeof path, "count.%d", rank);
  long count = 0;
  FILE* file = fopen(path, "r");
  if (file && (fscanf(file, "%ld", &count) != 1 || fclose(file) != 0)) return 1;
  printf("rank %d from %ld\n", rank, count);
  fflush(stdout);

  int any[2] = {0, 0}; /* Whether any rank is to stop, and to finish. */
  while (!any[0] && !any[1]) {
    ++count;
    usleep(20000);
    int mine[2] = {was_told != 0, access("go", F_OK) == 0};
    MPI_Allreduce(mine, any, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  for (int i = 0; any[0] && i < 100; ++i) usleep(20000);
  file = fopen(path, "w");
  if (!file || fprintf(file, "%ld\n", count) < 0 || fclose(file) != 0) return 1;
  MPI_Finalize();
  return 0;
}
