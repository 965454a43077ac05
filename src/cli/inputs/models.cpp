#include "cli/inputs/models.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>

#include "cli/inputs/export_cache.h"
#include "cli/io/file_errors.h"
#include "cli/io/process.h"
#include "fxfit/core/embedded.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHubPrefix = "hf:";
constexpr std::string_view kExporterPrefix = "fxfit-export: ";

bool gives_nothing(const InputFile& file) {
  bool is_skipped = false;
  with_file_named(file.path, [&] { is_skipped = std::holds_alternative<Skipped>(read_input_file(file)); });
  return is_skipped;
}

// Empty for any other file. A pipe is left alone, since it can be read only once.
std::optional<std::string> config_text(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) return std::nullopt;
  std::optional<std::string> text;
  with_file_named(path, [&] {
    const InputBytes bytes(path);
    if (is_model_config(bytes)) text = bytes.text().view();
  });
  return text;
}

// What tells one model from another, or nothing if the path is no model. `files` are those that it stands for.
std::optional<std::string> identify_model(const std::string& path, const std::vector<InputFile>& files) {
  std::error_code absent;
  if (path == "-") return std::nullopt;
  if (path.starts_with(kHubPrefix) && !fs::exists(path, absent)) return path;
  const bool is_folder = fs::is_directory(path, absent);
  const fs::path config = is_folder ? fs::path(path) / "config.json" : fs::path(path);
  const std::optional<std::string> text = config_text(config);
  if (!text || (is_folder && !std::ranges::all_of(files, gives_nothing))) return std::nullopt;
  // Its place counts too, since its processor's settings and its code may lie beside it.
  return fmt::format("{}\n{}", fs::absolute(config).lexically_normal().string(), *text);
}

std::string find_exporter() {
  const char* chosen = std::getenv("FXFIT_EXPORT");
  const bool is_chosen = chosen != nullptr && *chosen != '\0';
  if (std::optional<std::string> found = find_program(is_chosen ? chosen : "fxfit-export")) return std::move(*found);
  if (is_chosen) fail("FXFIT_EXPORT names '{}' to export it with, and there is no such program", excerpt(chosen));
  fail(
      "it must be exported first, and fxfit-export is not on the PATH; run `pip install '.[export]'` in fxfit's "
      "checkout");
}

void run_exporter(std::vector<std::string> words, const std::string& model, const Log& log) {
  log.progress(fmt::format("exporting {}; later runs will find it in the cache", model));
  const std::string error_prefix = fmt::format("{}{}: ", kExporterPrefix, model);
  std::string last_line;
  std::string cause;
  const Ending ending = run_program(std::move(words), [&](std::string_view line) {
    last_line = line;
    if (line.starts_with(error_prefix)) {
      cause = line.substr(error_prefix.size());
    } else if (line.starts_with(kExporterPrefix)) {
      log.progress(line.substr(kExporterPrefix.size()));
    } else {
      log.detail(line);
    }
  });
  if (ending.signal != 0) fail("fxfit-export was stopped by a signal: {}", strsignal(ending.signal));
  if (ending.exit_code == 0) return;
  if (!cause.empty()) fail("fxfit-export could not export it: {}", cause);
  fail("fxfit-export ended with code {}{}{}; --verbose shows all that it printed", ending.exit_code,
       last_line.empty() ? "" : ": ", last_line);
}

// An export takes any batch and sequence, and so serves every --shape, unless it is static or has images.
std::vector<std::string> export_command(const Options& options) {
  std::vector<std::string> words{find_exporter(), "--short"};
  words.insert(words.end(), options.export_words.begin(), options.export_words.end());
  const bool has_images =
      std::ranges::any_of(words, [](const std::string& word) { return word.starts_with("--image"); });
  const bool is_static = std::ranges::count(words, "--static") > 0;
  for (const auto& [input, sizes] : options.settings.shapes) {
    if (input != "input_ids" || sizes.size() != 2) continue;
    if (is_static || has_images) words.push_back(fmt::format("--batch={}", sizes[0]));
    if (is_static) words.push_back(fmt::format("--sequence={}", sizes[1]));
  }
  return words;
}

std::string export_model(const std::string& model, const std::string& identity, const Options& options,
                         const Log& log) {
  std::vector<std::string> words = export_command(options);
  const CachedExport entry(fmt::format("{}\n{}\n{}", tool_version(), fmt::join(words, "\n"), identity));
  if (entry.is_fresh()) {
    log.detail(fmt::format("{}: its export is cached as {}", model, entry.graph_path()));
    return entry.graph_path();
  }
  words.insert(words.end(), {"--progress", "--stamp", entry.sources_path(), "-o", entry.graph_path(), "--", model});
  run_exporter(std::move(words), model, log);
  std::error_code absent;
  if (!fs::exists(entry.graph_path(), absent)) fail("fxfit-export wrote no graph for it");
  entry.mark_fresh();
  return entry.graph_path();
}

}  // namespace

std::vector<InputFile> resolve_inputs(const Options& options, const Log& log) {
  std::vector<InputFile> inputs;
  for (const std::string& path : options.paths) {
    std::vector<InputFile> files = list_input_files(path);
    const auto identity = options.command == Command::kKernels ? std::nullopt : identify_model(path, files);
    if (identity) {
      with_file_named(path, [&] { files = {{.path = path, .exported = export_model(path, *identity, options, log)}}; });
    }
    std::ranges::move(files, std::back_inserter(inputs));
  }
  return inputs;
}

}  // namespace fxfit
