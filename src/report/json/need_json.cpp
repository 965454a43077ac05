#include "report/json/need_json.h"

#include <algorithm>
#include <cmath>

#include "report/findings/figures.h"

namespace fxfit {
namespace {

void write_split(std::string_view name, const BytesByPurpose& split, JsonWriter& json) {
  constexpr std::array<std::string_view, spellings(Purpose()).size()> kKeys = {
      "weight_bytes", "statistics_bytes", "activation_bytes", "workspace_bytes", "solver_bytes", "cache_bytes"};
  const auto write_parts = [&] {
    for (size_t purpose = 0; purpose < split.size(); ++purpose) write_figure(kKeys[purpose], split[purpose], json);
  };
  json.key(name).object(write_parts, kInline);
}

}  // namespace

void write_figure(std::string_view name, Bytes bytes, JsonWriter& json) {
  json.member(name, bytes);
  if (!bytes.known()) json.lower_bound_key(name).value(bytes.at_least());
}

void write_tensors(std::span<const LiveTensor> tensors, Bytes whole, JsonWriter& json) {
  const auto write_tensor = [&](const LiveTensor& tensor) {
    json.member("name", tensor.name);
    json.member_or_null("module", tensor.module);
    json.member_or_null("dtype", tensor.dtype.known() ? tensor.dtype.name() : "");
    json.member("shape", tensor.shape);
    write_figure("bytes", tensor.bytes, json);
    const std::optional<double> share = share_of(tensor.bytes, whole);
    json.member("share", share ? std::optional(std::round(*share * 1e4) / 1e4) : std::nullopt);
  };
  json.key("largest_tensors").objects(tensors, write_tensor, kInline);
}

void write_need_members(const DeviceNeed& need, const Settings& settings, JsonWriter& json) {
  write_figure("device_bytes", need.allocated, json);
  write_figure("reserved_bytes", need.reserved, json);
  json.member("runtime_bytes", settings.runtime_bytes);
  json.member("fits", need.fits);
  json.member("headroom_bytes", headroom(need.reserved, need.fits, settings));
  json.member("reserved_if_expandable_bytes", need.reserved_if_expandable);
}

std::vector<size_t> thin_out(std::span<const Stretch* const> moments, Abridgement most) {
  const size_t run = most && moments.size() > *most ? 2 * moments.size() / *most + 1 : 1;
  std::vector<size_t> kept;
  for (size_t first = 0; first < moments.size(); first += run) {
    const std::span part = moments.subspan(first, std::min(run, moments.size() - first));
    const auto worst = [&](BytesByPurpose Stretch::*place) {
      const auto held = [&](const Stretch* moment) { return total(moment->*place).at_least(); };
      return first + static_cast<size_t>(std::ranges::max_element(part, {}, held) - part.begin());
    };
    const size_t on_device = worst(&Stretch::device);
    const size_t on_host = worst(&Stretch::host);
    kept.push_back(std::min(on_device, on_host));
    if (on_device != on_host) kept.push_back(std::max(on_device, on_host));
  }
  return kept;
}

void write_moment_members(const Stretch& moment, JsonWriter& json) {
  json.member("phase", spelling(moment.phase));
  json.member("subgraph", moment.subgraph);
  json.member_or_null("modifier", moment.modifier);
  json.member_or_null("module", moment.module);
  write_split("device", moment.device, json);
  write_split("host", moment.host, json);
  write_tensors(moment.largest, total(moment.device), json);
}

void write_moment_members(const ProgramStretch& moment, JsonWriter& json) {
  json.member("kind", spelling(moment.kind));
  json.member("line", moment.line);
  write_moment_members(static_cast<const Stretch&>(moment), json);
}

}  // namespace fxfit
