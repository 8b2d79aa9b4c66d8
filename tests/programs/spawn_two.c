/* spawn_two HOST DIRECTORY [crash]: starts two programs with one MPI_Comm_spawn_multiple.
 *
 * The first goes wherever there is room, and the second to HOST and DIRECTORY. Each worker prints
 * where it is and its $GREETING. With "crash", the second then dies of SIGSEGV.
 */
#define _POSIX_C_SOURCE 200809L
#include <limits.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void work(const char* role) {
  char host[256] = "", directory[PATH_MAX];
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  gethostname(host, sizeof host - 1);
  printf("worker %d [%s] on %s in %s: %s\n", rank, role, host, getcwd(directory, sizeof directory),
         getenv("GREETING"));
  fflush(stdout);
  if (strcmp(role, "crash") == 0) raise(SIGSEGV);
}

static MPI_Comm spawn(int argc, char** argv) {
  char* programs[] = {argv[0], argv[0]};
  char* first[] = {"a b=c", NULL};
  char* second[] = {argc > 3 ? argv[3] : "placed", NULL};
  char** arguments[] = {first, second};
  int counts[] = {1, 1};
  MPI_Info keys[] = {MPI_INFO_NULL, MPI_INFO_NULL};
  MPI_Comm workers;
  MPI_Info_create(&keys[1]);
  MPI_Info_set(keys[1], "host", argv[1]);
  MPI_Info_set(keys[1], "wdir", argv[2]);
  MPI_Comm_spawn_multiple(2, programs, arguments, counts, keys, 0, MPI_COMM_SELF, &workers,
                          MPI_ERRCODES_IGNORE);
  MPI_Info_free(&keys[1]);
  return workers;
}

int main(int argc, char** argv) {
  MPI_Comm other;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    other = spawn(argc, argv);
  } else {
    work(argv[1]);
  }
  MPI_Barrier(other);
  MPI_Comm_disconnect(&other);
  MPI_Finalize();
  return 0;
}
