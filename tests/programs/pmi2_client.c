/* pmi2_client [abort]: uses each part of PMI-2 through Slurm's libpmi2, and checks the answers.
 *
 * Each rank prints "rank R of N on HOST". With "abort", the last rank then calls PMI2_Abort.
 */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition)                              \
  if (!(condition)) {                                   \
    fprintf(stderr, "Error: not so: %s\n", #condition); \
    exit(1);                                            \
  }

static char got[PMI2_MAX_VALLEN];

static const char* card_of(int rank) {
  static char card[64];
  snprintf(card, sizeof card, ";a=b c;;%%n\n%d;", rank);
  return card;
}

static void swap_cards(int rank, int size) {
  char job[256], key[32];
  int length;
  REQUIRE(PMI2_Job_GetId(job, sizeof job) == 0);
  snprintf(key, sizeof key, "card %d", rank);
  REQUIRE(PMI2_KVS_Put(key, card_of(rank)) == 0 && PMI2_KVS_Fence() == 0);
  for (int other = 0; other < size; other++) {
    snprintf(key, sizeof key, "card %d", other);
    REQUIRE(PMI2_KVS_Get(job, PMI2_ID_NULL, key, got, sizeof got, &length) == 0);
    REQUIRE(strcmp(got, card_of(other)) == 0);
  }
  REQUIRE(PMI2_KVS_Get(job, PMI2_ID_NULL, "absent", got, sizeof got, &length) != 0);
}

static void read_attributes(const char* host) {
  int found;
  REQUIRE(PMI2_Info_GetJobAttr("PMI_process_mapping", got, sizeof got, &found) == 0 && found);
  REQUIRE(strncmp(got, "(vector,", 8) == 0);
  REQUIRE(PMI2_Info_GetJobAttr("absent", got, sizeof got, &found) == 0 && !found);
  if (atoi(getenv("MUSTER_LOCAL_RANK")) == 0) REQUIRE(PMI2_Info_PutNodeAttr("host", host) == 0);
  REQUIRE(PMI2_Info_GetNodeAttr("host", got, sizeof got, &found, 1) == 0 && found);
  REQUIRE(strcmp(got, host) == 0);
}

static void join_ring(int rank, int size) {
  char left[64], right[64];
  int place, places;
  REQUIRE(PMIX_Ring(card_of(rank), &place, &places, left, right, sizeof left) == 0);
  REQUIRE(place == rank && places == size);
  REQUIRE(strcmp(left, card_of((rank + size - 1) % size)) == 0);
  REQUIRE(strcmp(right, card_of((rank + 1) % size)) == 0);
}

static void share_a_name(int rank) {
  if (rank == 0) REQUIRE(PMI2_Nameserv_publish("service", NULL, "port 7") == 0);
  REQUIRE(PMI2_KVS_Fence() == 0);
  REQUIRE(PMI2_Nameserv_lookup("service", NULL, got, sizeof got) == 0 && !strcmp(got, "port 7"));
  REQUIRE(PMI2_KVS_Fence() == 0);
  if (rank != 0) return;
  REQUIRE(PMI2_Nameserv_unpublish("service", NULL) == 0);
  REQUIRE(PMI2_Nameserv_lookup("service", NULL, got, sizeof got) != 0);
}

int main(int argc, char** argv) {
  int spawned, size, rank, program;
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  REQUIRE(PMI2_Init(&spawned, &size, &rank, &program) == 0 && !spawned && program == 0);
  swap_cards(rank, size);
  read_attributes(host);
  join_ring(rank, size);
  share_a_name(rank);
  printf("rank %d of %d on %s\n", rank, size, host);
  if (argc > 1 && !strcmp(argv[1], "abort") && rank == size - 1) PMI2_Abort(1, "the mesh is torn");
  REQUIRE(PMI2_KVS_Fence() == 0 && PMI2_Finalize() == 0);
  return 0;
}
