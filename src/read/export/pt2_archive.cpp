#include "read/export/pt2_archive.h"

#include <algorithm>

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "read/bytes/zip_archive.h"
#include "read/export/export_program.h"
#include "read/export/pt2_extras.h"

namespace fxfit {
namespace {

struct ProgramEntry {
  std::string entry;
  std::string top;  // The folder that holds everything, with its slash, or empty.
  std::string name;
};

// "[top/]models/<name>.json", or "[top/]serialized_exported_program.json" up to PyTorch 2.6 at least.
std::optional<ProgramEntry> as_program(std::string_view entry) {
  if (!entry.ends_with(".json")) return std::nullopt;
  const std::vector<std::string_view> parts = split(entry, '/');
  const std::string_view stem = parts.back().substr(0, parts.back().rfind('.'));
  const bool old_layout = stem == "serialized_exported_program";
  const size_t depth = old_layout ? 1 : 2;
  if (parts.size() != depth && parts.size() != depth + 1) return std::nullopt;
  if (!old_layout && parts[parts.size() - 2] != "models") return std::nullopt;
  return ProgramEntry{std::string(entry), parts.size() > depth ? std::string(parts[0]) + "/" : "", std::string(stem)};
}

[[noreturn]] void fail_without_program(const std::vector<std::string_view>& names) {
  const auto has = [&](std::string_view part) {
    return std::any_of(names.begin(), names.end(),
                       [&](auto name) { return name.find(part) != std::string_view::npos; });
  };
  constexpr std::string_view kAdvice = "save the result of torch.export.export with torch.export.save";
  if (has("aotinductor/")) {
    fail<ForeignInput>("it is an AOTInductor package, with compiled code and no exported program; {}", kAdvice);
  }
  if (has("constants.pkl")) fail<ForeignInput>("it is a TorchScript archive, not an export; {}", kAdvice);
  if (has("data.pkl")) fail<ForeignInput>("it is a torch.save checkpoint, which holds no graph; {}", kAdvice);
  fail<ForeignInput>("it is a zip archive with no exported program; it holds {}",
                     names.empty() ? "nothing" : list_some(names));
}

bool has_real_weights(const Graph& graph) {
  return std::any_of(graph.weights.begin(), graph.weights.end(), [&](const Weight& weight) {
    return weight.type && graph.strings[graph.types[weight.type].device] != "meta";
  });
}

template <class Read>
void read_entry(ZipArchive& archive, const std::string& entry, Read&& read) {
  try {
    read(archive.read(entry));
  } catch (const Error& error) {
    throw error.at(excerpt(entry));
  }
}

Graph read_program(ZipArchive& archive, const ProgramEntry& program) {
  Graph graph;
  read_entry(archive, program.entry, [&](PaddedText text) { graph = read_export_program(text); });

  const std::string weights_folder = program.top + "data/weights/";
  const std::string config = weights_folder + program.name + "_weights_config.json";
  if (has_real_weights(graph) && archive.contains(config)) {
    const auto has_bytes = [&](std::string_view file) {
      return archive.size_of(weights_folder + std::string(file)) > 0;
    };
    read_entry(archive, config, [&](PaddedText text) { read_weight_files(text, has_bytes, graph); });
  }
  for (const char* folder : {"extra/", "extra_files/"}) {
    const std::string extra = program.top + folder + "fxfit.json";
    if (archive.contains(extra)) read_entry(archive, extra, [&](PaddedText text) { read_fxfit_extra(text, graph); });
  }
  return graph;
}

}  // namespace

std::vector<Graph> read_pt2_archive(const InputBytes& input) {
  ZipArchive archive(input);
  std::vector<ProgramEntry> programs;
  for (std::string_view entry : archive.names()) {
    if (auto program = as_program(entry)) programs.push_back(std::move(*program));
  }
  if (programs.empty()) fail_without_program(archive.names());
  std::sort(programs.begin(), programs.end(), [](const auto& a, const auto& b) { return a.entry < b.entry; });

  std::vector<Graph> graphs;
  for (const ProgramEntry& program : programs) {
    graphs.push_back(read_program(archive, program));
    if (programs.size() > 1) graphs.back().program = program.name;
  }
  return graphs;
}

}  // namespace fxfit
