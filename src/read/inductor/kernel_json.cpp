#include "read/inductor/kernel_json.h"

#include <algorithm>
#include <array>

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "read/inductor/inductor_meta.h"
#include "read/json/json.h"

namespace fxfit {
namespace {

constexpr auto kKernelKeys = std::to_array<std::string_view>(
    {"kernel_name", "group_enabled", "group_features", "ordered_arg_specs", "mutated_arg_names", "axis_names",
     "axis_static_values", "enable_auto_blockify", "autotune_hints", "grid_type"});

using json::kWhitespace;

// One value cannot have a '}' at the end of a line and a '{' at the start of the next.
bool is_json_lines(std::string_view text) {
  const size_t line_end = text.find('\n', text.find_first_not_of(kWhitespace));
  const size_t next = text.find_first_not_of(kWhitespace, line_end);
  return next != std::string_view::npos && text[text.find_first_not_of(kWhitespace)] == '{' &&
         text[text.find_last_not_of(kWhitespace, line_end)] == '}' && text[next] == '{';
}

bool has_kernel_key(const Literal& record) {
  return std::any_of(kKernelKeys.begin(), kKernelKeys.end(), [&](std::string_view key) { return record.find(key); });
}

// Makes a kernel of each JSON record, and counts the lines that it passes.
class RecordReader {
 public:
  explicit RecordReader(std::string_view text) : counted_to_(text.data()) {}

  void read_root(json::Value& root) {
    if (json::first_character(root) != '[') return read_record(root);
    json::for_each_element(root, [&](json::Value& record) { read_record(record); });
  }

  std::vector<KernelMeta> kernels() && { return std::move(kernels_); }

 private:
  void read_record(json::Value& record) {
    const char* const start = record.raw_json_token().data();
    line_ += std::count(counted_to_, start, '\n');
    counted_to_ = start;

    tree_.clear();
    read_value(record, 0);
    if (!has_kernel_key(tree_.root())) {
      fail("record {}, on line {}, is no kernel: expected an inductor_meta object, with keys such as kernel_name",
           kernels_.size() + 1, line_);
    }
    kernels_.push_back(kernel_from_meta(tree_.root()));
    kernels_.back().line = line_;
  }

  void read_value(json::Value& value, size_t depth) {
    const char first = json::first_character(value);
    if (first != '{' && first != '[') return read_scalar(value);
    if (depth >= limits::kNesting) fail("brackets nest deeper than the limit of {}", limits::kNesting);
    const size_t opened = tree_.open();
    if (first == '[') {
      json::for_each_element(value, [&](json::Value& element) { read_value(element, depth + 1); });
    } else {
      json::for_each_field(value, [&](std::string_view key, json::Value& member) {
        tree_.add({.kind = LiteralKind::kString, .text = key});
        read_value(member, depth + 1);
      });
    }
    tree_.close(opened, first == '[' ? LiteralKind::kList : LiteralKind::kDict);
  }

  void read_scalar(json::Value& value) {
    if (json::first_character(value) == '"')
      return tree_.add({.kind = LiteralKind::kString, .text = json::string(value)});
    const std::string_view token = json::token_of(value);
    if (token == "null") return tree_.add({});
    if (token == "true" || token == "false") return tree_.add({.kind = LiteralKind::kBool, .integer = token == "true"});
    if (!json::is_integer_text(token)) json::real(value);  // Refuses what is no number.
    tree_.add_number(token);
  }

  LiteralTree tree_;
  std::vector<KernelMeta> kernels_;
  const char* counted_to_;
  int64_t line_ = 1;
};

}  // namespace

bool is_kernel_key(std::string_view key) {
  return std::find(kKernelKeys.begin(), kKernelKeys.end(), key) != kKernelKeys.end();
}

std::vector<KernelMeta> read_kernel_json(PaddedText text) {
  const std::string_view all = text.view();
  RecordReader reader(all);
  json::Document document;
  const auto read = [&](PaddedText part, size_t line) {
    document.load(part, line);
    document.read([&](json::Value& root) { reader.read_root(root); });
  };

  if (!is_json_lines(all)) {
    read(text, 1);
    return std::move(reader).kernels();
  }
  for (size_t start = 0, line = 1; start < all.size(); ++line) {
    const std::string_view record = all.substr(start, all.find('\n', start) - start);
    const size_t last = record.find_last_not_of(kWhitespace);
    if (last != std::string_view::npos) read(text.substr(start, last + 1), line);
    start += record.size() + 1;
  }
  return std::move(reader).kernels();
}

}  // namespace fxfit
