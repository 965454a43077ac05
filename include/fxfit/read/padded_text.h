#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace fxfit {

// Text that is followed by kPadding readable bytes, which simdjson's vector loads need. The first of them is no
// JSON token, since that is all that stops simdjson in a text that is cut short. It owns nothing.
class PaddedText {
 public:
  static constexpr size_t kPadding = 64;

  // The caller vouches for the padding.
  explicit PaddedText(std::string_view text) : text_(text) {}
  // Pads the string in place; it must outlive the result.
  static PaddedText of(std::string& text) {
    const size_t size = text.size();
    text.append(kPadding, '\0').resize(size);
    return PaddedText(text);
  }

  [[nodiscard]] std::string_view view() const { return text_; }
  [[nodiscard]] PaddedText substr(size_t start, size_t size = std::string_view::npos) const {
    return PaddedText(text_.substr(start, size));
  }

 private:
  std::string_view text_;
};

}  // namespace fxfit
