#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace fxfit {

inline constexpr size_t kMostSourceLines = size_t{1} << 25;

// A line that is not blank, without what a log put before it.
struct SourceLine {
  std::string_view code;  // Without the spaces around it.
  uint32_t indent = 0;
  uint32_t number = 0;
};

using SourceLines = std::span<const SourceLine>;

// A text's lines, set apart by who wrote them: each rank, worker or container of a log has its own, and so has each
// one's TORCH_LOGS code. Throws Error past the limit on lines.
std::vector<std::vector<SourceLine>> lines_by_writer(std::string_view text);

bool is_identifier(char character);

// What follows the first `opening`, up to any of the closing characters. Empty if there is no opening.
std::string_view text_after(std::string_view text, std::string_view opening, std::string_view closings);

}  // namespace fxfit
