/* The CUDA runtime that goes with fake_nccl.c. Built as libcudart.so. */
#include <sched.h>

int fake_kernel_has_ended(void);

int cudaStreamSynchronize(void) {
  while (!fake_kernel_has_ended()) sched_yield();
  return 0;
}
