/* sleeper epoll|pipe: waits in a call that a stop would cut short, and fails if it returns. */
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

__attribute__((noinline)) static long write_to_nobody(void) {
  static char block[1 << 20];
  int ends[2];
  return pipe(ends) + write(ends[1], block, sizeof block) + 1;
}

int main(int argc, char** argv) {
  struct epoll_event event;
  puts("under way");
  fflush(stdout);
  const long result = argc > 1 && strcmp(argv[1], "pipe") == 0
                          ? write_to_nobody()
                          : epoll_wait(epoll_create1(0), &event, 1, -1);
  printf("it returned %ld\n", result);
  return 1;
}
