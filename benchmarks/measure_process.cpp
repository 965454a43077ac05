// measure_process OUTPUT PROGRAM [ARGUMENT...]: runs the program with its stdout in OUTPUT, and prints its seconds and
// its peak resident KiB. On Linux a child's peak starts at its parent's size, so the parent has to be this small.
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstring>

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: measure_process OUTPUT PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  const int output = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (output < 0) {
    std::perror(argv[1]);
    return 2;
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);

  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  if (const int error = posix_spawn(&child, argv[2], &actions, nullptr, argv + 2, environ); error != 0) {
    std::fprintf(stderr, "%s: %s\n", argv[2], std::strerror(error));
    return 2;
  }
  int status = 0;
  rusage usage{};
  const bool ended = wait4(child, &status, 0, &usage) == child;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  posix_spawn_file_actions_destroy(&actions);

  std::printf("%.9f %ld\n", elapsed.count(), usage.ru_maxrss);
  return ended && WIFEXITED(status) && WEXITSTATUS(status) <= 1 ? 0 : 1;  // "It does not fit" is an answer too.
}
