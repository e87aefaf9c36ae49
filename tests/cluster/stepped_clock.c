// Preloaded into a process, moves its wall clock by the seconds in the file $STEP, once that exists.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  int file, failed = syscall(SYS_clock_gettime, clock, time);
  if (!failed && clock == CLOCK_REALTIME && (file = open(getenv("STEP"), O_RDONLY | O_CLOEXEC)) >= 0) {
    char seconds[32] = {0};
    if (read(file, seconds, sizeof seconds - 1) > 0) {
      time->tv_sec += atol(seconds);
    }
    close(file);
  }
  return failed;
}
