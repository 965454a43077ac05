#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fxfit {

struct Device {
  int64_t memory_bytes = 0;
  std::string name;  // Empty for a size that is no preset.
};

std::vector<Device> device_presets();

// Throws Error, with near names, if there is none of that name.
Device device_preset(std::string_view name);

// The smallest preset with at least this much memory whose name starts with the prefix.
std::optional<Device> smallest_preset(int64_t memory_bytes, std::string_view name_prefix = "");

}  // namespace fxfit
