#pragma once

#include <memory>
#include <string_view>

namespace spdlog {
class logger;
}

namespace fxfit {

// Messages on standard error. Each is made printable, since it may quote an input.
class Log {
 public:
  explicit Log(bool quiet = false, bool verbose = false);

  void error(std::string_view message) const;
  void warning(std::string_view message) const;
  void progress(std::string_view message) const;
  void detail(std::string_view message) const;

 private:
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace fxfit
