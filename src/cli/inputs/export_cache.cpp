#include "cli/inputs/export_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "cli/io/output.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/read/input_bytes.h"

namespace fxfit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAdvice = "set FXFIT_CACHE to a folder that can be written to";

fs::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair("FXFIT_CACHE", ""), {"XDG_CACHE_HOME", "fxfit"}, {"HOME", ".cache/fxfit"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::absolute(fs::path(folder) / below);
  }
  fail("there is no home folder to keep its export in; {}", kAdvice);
}

std::string text_or_nothing(const std::string& path) {
  return access(path.c_str(), R_OK) == 0 ? std::string(InputBytes(path).text().view()) : "";
}

std::string state_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return fmt::format("absent {}\n", path);
  return fmt::format("{} {}.{} {}\n", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, path);
}

}  // namespace

CachedExport::CachedExport(std::string key) : key_(std::move(key)) {
  const fs::path folder = cache_folder();
  stem_ = folder / fmt::format("{:016x}", std::hash<std::string>()(key_));
  std::error_code problem;
  fs::create_directories(folder, problem);
  lock_ = open((stem_ + ".lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) {
    fail("cannot keep its export in {}: {}; {}", folder.string(),
         problem ? problem.message() : std::generic_category().message(errno), kAdvice);
  }
  flock(lock_, LOCK_EX);
}

CachedExport::~CachedExport() { close(lock_); }

// It holds the whole key, so two keys with one hash are told apart.
std::string CachedExport::stamp() const {
  std::string text = state_of(graph_path());
  const std::string sources = text_or_nothing(sources_path());
  for (std::string_view source : split(sources, '\n')) {
    if (!source.empty()) text += state_of(std::string(source));
  }
  return text + key_;
}

bool CachedExport::is_fresh() const { return text_or_nothing(stem_ + ".stamp") == stamp(); }

void CachedExport::mark_fresh() const {
  write_to_file(stem_ + ".stamp", [&](Sink& sink) { sink.write(stamp()); });
}

}  // namespace fxfit
