#include "cli/io/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>

#include "fxfit/core/error.h"

namespace fxfit {
namespace {

namespace fs = std::filesystem;

struct ClosedPipe : std::exception {};

[[noreturn]] void fail_to_write(std::string_view name) {
  fail("{}: cannot write to it: {}", name, std::generic_category().message(errno));
}

void render_to(int descriptor, std::string_view name, const Render& render) {
  Sink sink([&](std::string_view chunk) {
    while (!chunk.empty()) {
      const ssize_t written = write(descriptor, chunk.data(), chunk.size());
      if (written < 0 && errno == EPIPE) throw ClosedPipe();
      if (written < 0) fail_to_write(name);
      chunk.remove_prefix(static_cast<size_t>(written));
    }
  });
  try {
    render(sink);
    sink.flush();
  } catch (const ClosedPipe&) {
    return;
  }
}

// An open file, removed again unless it is given its final name.
class Draft {
 public:
  Draft(std::string path, int flags)
      : path_(std::move(path)),
        descriptor_(open(path_.c_str(), flags | O_WRONLY | O_CLOEXEC, 0666)),
        is_temporary_(descriptor_ >= 0 && (flags & O_EXCL) != 0) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    close(descriptor_);
    if (is_temporary_) unlink(path_.c_str());
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }
  bool rename_to(const fs::path& target) {
    is_temporary_ = fsync(descriptor_) != 0 || rename(path_.c_str(), target.c_str()) != 0;
    return !is_temporary_;
  }

 private:
  std::string path_;
  int descriptor_;
  bool is_temporary_;
};

// Not the process id, which is the same in every container that shares the folder.
std::string draft_name() { return fmt::format(".fxfit-{:08x}.tmp", std::random_device()()); }

// Through links, so that a link to a report stays a link.
fs::path real_path(const std::string& path) {
  std::error_code problem;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, problem), problem);
  return problem ? fs::path(path) : real;
}

}  // namespace

void write_to_stdout(const Render& render) { render_to(STDOUT_FILENO, "standard output", render); }

void write_to_file(const std::string& path, const Render& render) {
  if (path.empty()) return;
  if (path == "-" || path == "/dev/stdout") return write_to_stdout(render);
  struct stat existing {};
  const bool exists = stat(path.c_str(), &existing) == 0;
  // A pipe or a device cannot be replaced.
  const bool in_place = exists && !S_ISREG(existing.st_mode);
  const fs::path target = real_path(path);
  Draft draft(in_place ? path : (target.parent_path() / draft_name()).string(), in_place ? 0 : O_CREAT | O_EXCL);
  if (draft.descriptor() < 0) fail_to_write(path);
  render_to(draft.descriptor(), path, render);
  if (in_place) return;
  if (exists) fchmod(draft.descriptor(), existing.st_mode & ACCESSPERMS);
  if (!draft.rename_to(target)) fail_to_write(path);
}

void refuse_overwriting(std::span<const std::string> outputs, std::span<const std::string> inputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::string& output = outputs[index];
    std::error_code ignored;
    if (output.empty() || output == "-" || fs::is_other(output, ignored)) continue;
    for (const std::string& input : inputs) {
      if (fs::equivalent(output, input, ignored)) fail("{}: it is an input, and would be overwritten", output);
    }
    for (const std::string& earlier : outputs.first(index)) {
      if (!earlier.empty() && real_path(earlier) == real_path(output))
        fail("{}: two outputs would be written to it", output);
    }
  }
}

bool stdout_takes_colour() {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace fxfit
