#include "fxfit/core/devices.h"

#include "fxfit/core/embedded.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {

int64_t default_runtime_bytes(Backend /*backend*/) { return 0; }

std::vector<Device> device_presets() {
  std::vector<Device> presets;
  for (std::string_view line : split(embedded_file("devices.tsv"), '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    const std::vector<std::string_view> columns = split(line, '\t');
    presets.push_back({parse_size(columns.at(1)), std::string(columns.at(0))});
  }
  return presets;
}

Device device_preset(std::string_view name) {
  const std::vector<Device> presets = device_presets();
  std::vector<std::string_view> names;
  for (const Device& preset : presets) {
    if (preset.name == name) return preset;
    names.push_back(preset.name);
  }
  fail("'{}' is not among the presets that `fxfit devices` lists{}", excerpt(name), did_you_mean(name, names));
}

std::optional<Device> smallest_preset(int64_t memory_bytes, std::string_view name_prefix) {
  std::optional<Device> smallest;
  for (const Device& preset : device_presets()) {
    if (preset.memory_bytes < memory_bytes || !preset.name.starts_with(name_prefix)) continue;
    if (!smallest || preset.memory_bytes < smallest->memory_bytes) smallest = preset;
  }
  return smallest;
}

}  // namespace fxfit
