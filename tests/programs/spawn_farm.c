/* spawn_farm TASKS [HOST...]: a manager that starts one short-lived worker per task.
 *
 * Rank 0 is the manager; other ranks only wait for it. For each task from 1 to TASKS it spawns
 * this same binary, on the next HOST in turn if any are given. The worker drops the communicator
 * that the spawn made, connects to the manager's port, sends back task*task and disconnects.
 * The manager prints "task K on HOST" for each and "total T" at the end. It exits with status 1
 * if T is not the sum of the squares; bad arguments give status 2.
 *
 * With FARM_SERVICE=NAME in the manager's environment, the port is published under NAME and each
 * worker looks it up. Otherwise the worker receives the port over the spawn's communicator.
 */
#define _POSIX_C_SOURCE 200809L
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_TASKS = 1000000 };

struct order {
  long task;
  int is_service_name; /* whether address is a published name rather than a port */
  char address[MPI_MAX_PORT_NAME];
};

struct reply {
  long square;
  char host[256];
};

static void work(MPI_Comm parent) {
  struct order order;
  MPI_Recv(&order, sizeof order, MPI_BYTE, 0, 0, parent, MPI_STATUS_IGNORE);
  MPI_Comm_disconnect(&parent);

  char found[MPI_MAX_PORT_NAME] = "";
  if (order.is_service_name) MPI_Lookup_name(order.address, MPI_INFO_NULL, found);
  const char* port = order.is_service_name ? found : order.address;

  struct reply reply = {.square = order.task * order.task};
  gethostname(reply.host, sizeof reply.host - 1);

  MPI_Comm manager;
  MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &manager);
  MPI_Send(&reply, sizeof reply, MPI_BYTE, 0, 0, manager);
  MPI_Comm_disconnect(&manager);
}

/* A null host leaves the placement to the launcher. */
static void start_worker(const char* program, const char* host, const struct order* order) {
  MPI_Info info;
  MPI_Info_create(&info);
  if (host != NULL) MPI_Info_set(info, "host", host);

  MPI_Comm child;
  MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, info, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
  MPI_Info_free(&info);
  MPI_Send(order, sizeof *order, MPI_BYTE, 0, 0, child);
  MPI_Comm_disconnect(&child);
}

static struct reply await_reply(const char* port) {
  struct reply reply;
  MPI_Comm worker;
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &worker);
  MPI_Recv(&reply, sizeof reply, MPI_BYTE, 0, 0, worker, MPI_STATUS_IGNORE);
  MPI_Comm_disconnect(&worker);
  return reply;
}

static int manage(long tasks, char** hosts, int host_count) {
  char program[PATH_MAX] = "";
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) {
    perror("spawn_farm: /proc/self/exe");
    return 1;
  }

  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Open_port(MPI_INFO_NULL, port);
  const char* service = getenv("FARM_SERVICE");
  if (service != NULL) MPI_Publish_name(service, MPI_INFO_NULL, port);

  struct order order = {.is_service_name = service != NULL};
  snprintf(order.address, sizeof order.address, "%s", service != NULL ? service : port);

  long total = 0;
  for (order.task = 1; order.task <= tasks; order.task++) {
    start_worker(program, host_count > 0 ? hosts[(order.task - 1) % host_count] : NULL, &order);
    const struct reply reply = await_reply(port);
    printf("task %ld on %s\n", order.task, reply.host);
    fflush(stdout);
    total += reply.square;
  }

  if (service != NULL) MPI_Unpublish_name(service, MPI_INFO_NULL, port);
  MPI_Close_port(port);

  printf("total %ld\n", total);
  const long expected = tasks * (tasks + 1) * (2 * tasks + 1) / 6;
  if (total != expected) fprintf(stderr, "spawn_farm: expected total %ld\n", expected);
  return total == expected ? 0 : 1;
}

/* Returns -1 unless the text is a number from 1 to MAX_TASKS. */
static long parse_tasks(const char* text) {
  char* end;
  const long tasks = strtol(text, &end, 10);
  return *end == '\0' && tasks >= 1 && tasks <= MAX_TASKS ? tasks : -1;
}

int main(int argc, char** argv) {
  int rank, status = 0;
  MPI_Comm parent;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&parent);

  if (parent != MPI_COMM_NULL) {
    work(parent);
  } else if (rank == 0) {
    const long tasks = argc >= 2 ? parse_tasks(argv[1]) : -1;
    if (tasks < 0) fputs("usage: spawn_farm TASKS [HOST...]\n", stderr);
    status = tasks < 0 ? 2 : manage(tasks, argv + 2, argc - 2);
  }
  MPI_Finalize();
  return status;
}
