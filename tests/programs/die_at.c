// Preloaded into musterd. Kills it just before its Nth change to a file, where DIE_AT is N.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void count_change(void) {
  static long changes = 0;
  if (strcmp(program_invocation_short_name, "musterd") != 0) return;
  if (++changes == atol(getenv("DIE_AT"))) raise(SIGKILL);
}

ssize_t pwrite64(int fd, const void* bytes, size_t size, off64_t offset) {
  count_change();
  return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

int ftruncate64(int fd, off64_t size) {
  count_change();
  return (int)syscall(SYS_ftruncate, fd, size);
}

int fsync(int fd) {
  count_change();
  return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd) {
  count_change();
  return (int)syscall(SYS_fdatasync, fd);
}
