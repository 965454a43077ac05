#include "cli/io/shrinking_input.h"

#include <unistd.h>

#include <csignal>
#include <string_view>

#include "fxfit/read/input_bytes.h"

namespace fxfit {
namespace {

constexpr int kExitBadInput = 2;

// Allocates nothing, as the signal may come inside any library.
void say(std::string_view text) {
  for (const char character : text) {
    const bool is_control = static_cast<unsigned char>(character) < ' ' || character == '\x7f';
    if (write(STDERR_FILENO, is_control ? "?" : &character, 1) < 0) return;
  }
}

void on_bus_error(int signal, siginfo_t* fault, void* /*context*/) {
  const char* path = InputBytes::path_mapped_at(fault->si_addr);
  if (path == nullptr) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  say("fxfit: error: ");
  say(path);
  say(": it shrank while it was read; check it again once it is written");
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, "\n", 1);
  _exit(kExitBadInput);
}

}  // namespace

void exit_if_an_input_shrinks() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace fxfit
