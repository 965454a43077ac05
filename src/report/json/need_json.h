#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/program_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/report/json_report.h"

// The members that graphs and compiled programs share.
namespace fxfit {

inline constexpr auto kInline = JsonWriter::Layout::kInline;

// An unknown figure is null, with its lower bound beside it.
void write_figure(std::string_view name, Bytes bytes, JsonWriter& json);

// The member `largest_tensors`, each with its share of `whole`.
void write_tensors(std::span<const LiveTensor> tensors, Bytes whole, JsonWriter& json);

// The verdict's sum.
void write_need_members(const DeviceNeed& need, const Settings& settings, JsonWriter& json);

void write_moment_members(const Stretch& moment, JsonWriter& json);
void write_moment_members(const ProgramStretch& moment, JsonWriter& json);

// The indices of about `most` moments. Of each run of them, the device's worst and the host's are kept.
std::vector<size_t> thin_out(std::span<const Stretch* const> moments, Abridgement most);

// The member `worst`, and `timeline` if the settings ask for it.
template <class Result>
void write_moments(const Result& result, const Settings& settings, Abridgement most, JsonWriter& json) {
  json.key("worst").object([&] { write_moment_members(result.worst, json); });
  if (!settings.timeline) return;
  std::vector<const Stretch*> moments;
  moments.reserve(result.timeline.size());
  for (const Stretch& moment : result.timeline) moments.push_back(&moment);
  const auto write_step = [&](size_t step) {
    json.member("step", step);
    write_moment_members(result.timeline[step], json);
  };
  json.key("timeline").objects(thin_out(moments, most), write_step, kInline);
}

// A list of {op, count}, from anything whose items have those two parts.
template <class Counts>
void write_operator_counts(std::string_view name, const Counts& counts, JsonWriter& json) {
  const auto write = [&](const auto& entry) {
    const auto& [op, count] = entry;
    json.member("op", op);
    json.member("count", count);
  };
  json.key(name).objects(counts, write, kInline);
}

}  // namespace fxfit
