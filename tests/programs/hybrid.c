/* hybrid: each rank relaxes a grid of its own with OpenMP's default number of threads, and all
   ranks add up their residuals after every sweep. */
#include <mpi.h>
#include <stdio.h>

enum { kSide = 400, kSweeps = 12000 };
static double grids[2][kSide][kSide];

int main(int argc, char** argv) {
  int provided, rank;
  double total = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < kSide; ++i) {
    for (int j = 0; j < kSide; ++j) grids[0][i][j] = grids[1][i][j] = i == 0 ? 2 : 1;
  }
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    double(*from)[kSide] = grids[sweep % 2], (*to)[kSide] = grids[1 - sweep % 2], residual = 0;
#pragma omp parallel for reduction(+ : residual)
    for (int i = 1; i < kSide - 1; ++i) {
      for (int j = 1; j < kSide - 1; ++j) {
        to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]) / 4;
        residual += to[i][j] - from[i][j];
      }
    }
    MPI_Allreduce(&residual, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("residual %g\n", total);
  MPI_Finalize();
  return 0;
}
