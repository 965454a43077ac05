#include "read/load/input_kind.h"

#include <array>
#include <optional>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "read/inductor/kernel_json.h"
#include "read/json/json.h"
#include "read/onnx/proto/looks_like_onnx.h"

namespace fxfit {
namespace {

using namespace std::string_view_literals;

using json::kWhitespace;
constexpr std::string_view kWeightsOnly = "which holds no graph; export the model with fxfit-export or torch.export";

struct Signature {
  std::string_view start;
  std::string_view description;
};

constexpr auto kRefused = std::to_array<Signature>({
    {"\xFF\xFE", "it is UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "it is UTF-16 text; save it as UTF-8"},
    {"{\0"sv, "it is UTF-16 text; save it as UTF-8"},
    {"[\0"sv, "it is UTF-16 text; save it as UTF-8"},
    {"\0{"sv, "it is UTF-16 text; save it as UTF-8"},
    {"\0["sv, "it is UTF-16 text; save it as UTF-8"},
    {"\x1F\x8B", "it is compressed with gzip; unpack it, or pipe it in with `gunzip -c` and give - as the path"},
    {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it first"},
    {"\xFD\x37zXZ", "it is compressed with xz; unpack it first"},
    {"version https://git-lfs", "it is a Git LFS pointer, not the file itself; run `git lfs pull`"},
});

std::optional<InputKind> kind_for_key(std::string_view key) {
  if (key == "graph_module" || key == "range_constraints") return InputKind::kExportProgram;
  if (key == "fx_graph_version") return InputKind::kPlainFx;
  if (is_kernel_key(key)) return InputKind::kKernelJson;
  if (key == "report_version") fail<ForeignInput>("it is a report from fxfit; `fxfit diff` compares two of those");
  if (key == "model_type") {
    fail<ForeignInput>(
        "it is a Hugging Face config, not a graph; export it first: fxfit-export config.json -o model.pt2");
  }
  return std::nullopt;
}

// Skims the first object for a key that tells. It parses nothing, so a broken file of ours still gets to its reader.
InputKind json_kind(std::string_view text, size_t start) {
  size_t depth = 0;
  bool has_nodes = false;
  for (size_t at = start; at < text.size(); ++at) {
    if (text[at] == '"') {
      const size_t opening = at++;
      for (; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
      const size_t next = depth == 1 ? text.find_first_not_of(kWhitespace, at + 1) : std::string_view::npos;
      if (next == std::string_view::npos || text[next] != ':') continue;
      const std::string_view key = text.substr(opening + 1, at - opening - 1);
      if (const auto kind = kind_for_key(key)) return *kind;
      has_nodes = has_nodes || key == "nodes";
    } else if (text[at] == '{' || text[at] == '[') {
      if (++depth > 4 * limits::kNesting) {
        fail<ForeignInput>("{}: brackets are nested past the limit", json::place_in(text, at));
      }
    } else if ((text[at] == '}' || text[at] == ']') && --depth == 0) {
      fail<ForeignInput>("it is JSON, but no exported program, plain FX graph or kernel metadata{}",
                         has_nodes ? "; a plain FX graph needs \"fx_graph_version\": 1" : "");
    }
  }
  fail<ForeignInput>("{}: the JSON ends before it is complete; the file may be cut short",
                     json::place_in(text, text.size()));
}

}  // namespace

bool is_archive(std::string_view first_bytes) {
  return first_bytes.starts_with("PK\x03\x04") || first_bytes.starts_with("PK\x05\x06");
}

void refuse_by_first_bytes(std::string_view first_bytes) {
  constexpr size_t kSafetensorsHeader = 8;
  if (first_bytes.size() > kSafetensorsHeader && first_bytes.substr(kSafetensorsHeader - 2).starts_with("\0\0{\""sv)) {
    fail<ForeignInput>("it is a safetensors file, {}", kWeightsOnly);
  }
  for (const Signature& signature : kRefused) {
    if (first_bytes.starts_with(signature.start)) fail<ForeignInput>("{}", signature.description);
  }
  if (first_bytes.starts_with("\x80"))
    fail<ForeignInput>("it is a pickle or an old torch.save checkpoint, {}", kWeightsOnly);
  if (first_bytes.starts_with("GGUF")) fail<ForeignInput>("it is a GGUF file, {}", kWeightsOnly);
}

InputKind input_kind(std::string_view bytes) {
  if (looks_like_onnx(bytes)) return InputKind::kOnnx;

  constexpr size_t kBytesSampled = 256;
  if (bytes.substr(0, kBytesSampled).find('\0') != std::string_view::npos) {
    fail<ForeignInput>("no graph or kernel found: it is a binary file, but no .pt2 archive or ONNX model");
  }
  size_t start = bytes.find_first_not_of(kWhitespace);
  if (start == std::string_view::npos) fail<ForeignInput>("it is empty");
  // A log's lines can start with a bracket too: "[rank0]:".
  if (bytes[start] == '[') {
    const size_t element = bytes.find_first_not_of(kWhitespace, start + 1);
    if (element != std::string_view::npos && bytes[element] == ']') fail<ForeignInput>("it is an empty list");
    if (element != std::string_view::npos && bytes[element] != '{' && bytes[element] != '[') return InputKind::kText;
    if (element != std::string_view::npos && bytes[element] == '{') start = element;
  } else if (bytes[start] != '{') {
    return InputKind::kText;
  }
  return json_kind(bytes, start);
}

}  // namespace fxfit
