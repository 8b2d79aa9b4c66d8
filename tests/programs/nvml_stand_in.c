/* A stand-in for NVIDIA's management library. GPUs 0 and 1 are whole, and GPU 2 is divided into two
   MIG instances, whose handles are 10 and 12. As on real hosts, the numbers of the cards' device
   files are in another order. */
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
