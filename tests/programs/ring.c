/* ring: the smallest proof that N processes form one MPI job.
 *
 * Every rank prints "rank R of N on HOST". A token then travels once round the ring, gathering
 * the rank numbers, and an allreduce computes the same sum a second way. Rank 0 prints "sum S",
 * where S is N(N-1)/2. A rank that sees any other result exits with status 1.
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

/* Returns, on rank 0, the token after it has visited every rank. */
static long pass_token(int rank, int size) {
  long token = 0;
  if (size == 1) return token;
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  if (rank == 0) MPI_Send(&token, 1, MPI_LONG, next, 0, MPI_COMM_WORLD);
  MPI_Recv(&token, 1, MPI_LONG, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  token += rank;
  if (rank != 0) MPI_Send(&token, 1, MPI_LONG, next, 0, MPI_COMM_WORLD);
  return token;
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  char host[256] = "";
  gethostname(host, sizeof host - 1);
  printf("rank %d of %d on %s\n", rank, size, host);
  fflush(stdout);

  const long token = pass_token(rank, size);
  long mine = rank, sum = 0;
  MPI_Allreduce(&mine, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);

  const long expected = (long)size * (size - 1) / 2;
  const int correct = sum == expected && (rank != 0 || token == expected);
  if (rank == 0) printf("sum %ld\n", sum);
  if (!correct) {
    fprintf(stderr, "ring: rank %d has sum %ld and token %ld, expected %ld\n", rank, sum, token,
            expected);
  }
  MPI_Finalize();
  return correct ? 0 : 1;
}
