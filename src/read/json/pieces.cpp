#include "read/json/pieces.h"

#include <algorithm>
#include <string>

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"

namespace fxfit::json {

bool try_each_field_in_pieces(std::string_view text, absl::FunctionRef<void(std::string_view, Value&)> visit,
                              size_t piece_bytes) {
  // No string can hold this. Where it lies deeper than the root's lists, the piece is left open and does not parse.
  constexpr std::string_view kSeam = R"(}, {"name": )";
  if (text.size() < 2 * piece_bytes || text.size() > limits::kTextBytes) return false;
  if (!contains(text.substr(piece_bytes, piece_bytes), kSeam)) return false;

  Document document;
  std::string piece;
  std::string last_key;
  try {
    for (;;) {
      const size_t seam = text.find(kSeam, piece_bytes);
      const bool is_last = seam == std::string_view::npos;
      piece.reserve(piece.size() + std::min(seam, text.size()) + 2 * PaddedText::kPadding);
      piece.append(text.substr(0, seam)).append(is_last ? "" : "}]}");
      document.load(PaddedText::of(piece));
      document.read([&](Value& root) {
        for_each_field(root, [&](std::string_view key, Value& value) { visit(last_key = key, value); });
      });
      if (is_last) return true;
      if (last_key.find_first_of(R"("\)") != std::string::npos) return false;
      piece.assign("{\"").append(last_key).append("\": [");
      text.remove_prefix(seam + kSeam.find('{'));
    }
  } catch (const Error&) {
    return false;
  }
}

}  // namespace fxfit::json
