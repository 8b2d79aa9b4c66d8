/* A stand-in for NVIDIA's management library. GPUs 0 and 1 are whole, and GPU 2 is divided into two
   MIG instances, whose handles are 10 and 12. As on real hosts, the numbers of the cards' device
   files are in another order. The file FOLDER/gpuN may hold how busy GPU N is, and the process that
   has it open. */
#include <stdint.h>
#include <stdio.h>

int nvmlInit_v2(void) { return 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 3;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* device) {
  *device = index;
  return 0;
}

int nvmlDeviceGetName(uintptr_t device, char* name, unsigned size) {
  snprintf(name, size, "NVIDIA A100-SXM4-80GB%s", device >= 10 ? " MIG 1g.10gb" : "");
  return 0;
}

int nvmlDeviceGetUUID(uintptr_t device, char* uuid, unsigned size) {
  snprintf(uuid, size, "MIG-%u", (unsigned)device);
  return 0;
}

int nvmlDeviceGetPciInfo_v3(uintptr_t device, char* address) {
  snprintf(address, 16, "0000:%02X:00.0", 0xA0 + (unsigned)device);
  return 0;
}

int nvmlDeviceGetMinorNumber(uintptr_t device, unsigned* minor) {
  *minor = (unsigned)(device + 1) % 3;
  return 0;
}

int nvmlDeviceGetGpuInstanceId(uintptr_t device, unsigned* id) {
  *id = (unsigned)device;
  return 0;
}

int nvmlDeviceGetComputeInstanceId(uintptr_t device, unsigned* id) {
  *id = device < 10;
  return 0;
}

int nvmlDeviceGetMigMode(uintptr_t device, unsigned* now, unsigned* later) {
  *now = *later = device == 2;
  return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(uintptr_t device, unsigned* count) {
  *count = device == 2 ? 3 : 0;
  return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(uintptr_t device, unsigned index, uintptr_t* instance) {
  *instance = 10 + index;
  return device != 2 || index == 1;
}

struct Process {
  unsigned pid;
  unsigned long long memory;
  unsigned instance[2];
};

static void read_use(uintptr_t device, unsigned* percent, unsigned* pid) {
  char path[4096];
  snprintf(path, sizeof path, "%s/gpu%u", FOLDER, (unsigned)device);
  FILE* file = fopen(path, "r");
  if (!file || fscanf(file, "%u %u", percent, pid) != 2) *percent = *pid = 0;
  if (file) fclose(file);
}

int nvmlDeviceGetHandleByUUID(const char* uuid, uintptr_t* device) {
  unsigned number = 0;
  const int is_known = sscanf(uuid, "MIG-%u", &number) == 1;
  *device = number;
  return !is_known;
}

int nvmlDeviceGetUtilizationRates(uintptr_t device, unsigned* rates) {
  unsigned pid = 0;
  read_use(device, &rates[0], &pid);
  return device >= 2 ? 3 : 0; /* It is not supported where MIG is on. */
}

int nvmlDeviceGetMemoryInfo(uintptr_t device, unsigned long long* total_free_used) {
  total_free_used[0] = (device < 10 ? 80ULL : 10ULL) << 30;
  total_free_used[2] = 3ULL << 30;
  total_free_used[1] = total_free_used[0] - total_free_used[2];
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(uintptr_t device, unsigned* count,
                                            struct Process* processes) {
  unsigned percent = 0;
  read_use(device, &percent, &processes[0].pid);
  processes[0].memory = 2ULL << 30;
  *count = processes[0].pid != 0;
  return 0;
}
