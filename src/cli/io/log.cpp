#include "cli/io/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdio>

#include "fxfit/core/text.h"

namespace fxfit {

Log::Log(bool quiet, bool verbose)
    : logger_(std::make_shared<spdlog::logger>("fxfit", std::make_shared<spdlog::sinks::stderr_sink_st>())) {
  logger_->set_pattern("%n: %l: %v");
  logger_->set_level(quiet ? spdlog::level::err : verbose ? spdlog::level::info : spdlog::level::warn);
}

void Log::error(std::string_view message) const { logger_->log(spdlog::level::err, printable(message)); }

void Log::warning(std::string_view message) const { logger_->log(spdlog::level::warn, printable(message)); }

void Log::progress(std::string_view message) const {
  if (logger_->should_log(spdlog::level::warn)) std::fputs(("fxfit: " + printable(message) + "\n").c_str(), stderr);
}

void Log::detail(std::string_view message) const { logger_->log(spdlog::level::info, printable(message)); }

}  // namespace fxfit
