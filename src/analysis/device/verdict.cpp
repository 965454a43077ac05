#include "analysis/device/verdict.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "analysis/device/capacity_search.h"
#include "fxfit/core/checked.h"

namespace fxfit {
namespace {

// CUDA's driver puts a new segment anywhere, and that decides between free blocks of one size. Ascend's addresses
// ascend.
std::vector<AddressOrder> orders_for(AllocatorKind kind, const DeviceRecording& recording, bool calibrates) {
  // A long calibration gets only the two extreme orders. Its many layers meet the ties in many ways.
  constexpr size_t kLongRun = 50'000;
  const bool is_long = recording.is_brief() || recording.steps().size() > kLongRun;
  const uint32_t trials = kind.npu ? 1 : calibrates && is_long ? 2 : 8;
  std::vector<AddressOrder> orders;
  if (!recording.origin().segment_addresses.empty()) orders.push_back(recorded_addresses(recording));
  for (uint32_t trial = 0; trial < trials; ++trial) orders.push_back(trial_addresses(trial));
  return orders;
}

// What a replay of a calibration does not show.
struct Margin {
  int64_t least = 0;  // Of the whole figure.
  int64_t extra = 0;  // Beside the replay's own gaps.
};

// Small temporaries are not followed one for one. In a real run one of them can land in a large block that was just
// freed, and so cost one more segment of that size. A whole table's segment is free when lasting blocks are first made.
Margin for_stray_block(const DeviceRecording& recording, int64_t allocated) {
  const int64_t segment = segment_size(recording.largest_reused_block());
  return {checked_add(allocated, std::min(segment, recording.largest_weight())),
          std::min(segment, ceil_div(allocated, 4))};
}

// The layers that were skipped could have left other gaps. With all layers played in expandable segments, jobs of Llama
// and Qwen needed up to 1.3% more, and those with thousands of experts up to 2.7%. GPTQ's batches took that to 14%, as
// each hole that they free between blocks that stay can keep a page, or a segment of that size.
int64_t for_skipped_layers(const DeviceRecording& recording, AllocatorKind kind, int64_t allocated) {
  if (recording.is_brief()) return std::max(allocated / 32, 2 * kLargeBuffer) + recording.holes() * kLargeBuffer;
  return recording.is_abridged() && kind.expandable ? std::max(allocated / 50, 2 * kLargeBuffer) : 0;
}

Margin margin_for(const DeviceRecording& recording, AllocatorKind kind, int64_t allocated) {
  Margin margin = kind.expandable ? Margin() : for_stray_block(recording, allocated);
  margin.extra += for_skipped_layers(recording, kind, allocated);
  return margin;
}

// Expandable segments give back every free page, so a run fails only near its allocated peak, and a descent would take
// a replay for each page on the way there. This halves the range instead, to within 0.2%. It is only for a brief run,
// whose allowance covers far more than a capacity that it steps over could need.
int64_t halve_towards(int64_t allocated, const CapacitySearch& search, std::optional<int64_t> room) {
  int64_t failing = allocated;
  int64_t passing = search.safe_capacity();
  while (passing - failing > allocated / 500 + 1 && (!room || (failing < *room && *room < passing))) {
    const int64_t middle = std::midpoint(failing, passing);
    (search.fails_at(middle) ? failing : passing) = middle;
  }
  return passing;
}

// The reserved bytes. With `room`, any figure that is on the same side of it.
Bytes reserved_bytes(const DeviceRecording& recording, Bytes allocated_peak, Allocator allocator,
                     const Settings& settings, std::optional<int64_t> room = std::nullopt) {
  const AllocatorKind kind{.expandable = allocator == Allocator::kExpandable,
                           .npu = settings.backend == Backend::kNpu,
                           // A job that is too large for its device still gets a figure.
                           .device_bytes = settings.device && allocated_peak.fits(settings.device->memory_bytes) == true
                                               ? settings.device->memory_bytes
                                               : INT64_MAX};
  const Bytes unknown = Bytes::unknown(allocated_peak.at_least());
  if (!allocated_peak.known() || !recording.can_be_replayed()) return unknown;
  if (room && allocated_peak.at_least() > *room) return unknown;
  const auto [least, extra] = settings.calibrates() ? margin_for(recording, kind, allocated_peak.at_least()) : Margin();
  const Bytes bound = larger(allocated_peak + Bytes(extra), Bytes(least));
  if (room && bound.fits(*room) == false) return bound;
  if (recording.steps().empty()) return bound;
  if (room) *room -= extra;
  int64_t safe = 0;
  for (const AddressOrder& order : orders_for(kind, recording, settings.calibrates())) {
    CapacitySearch search(kind, recording, order);
    if (search.safe_capacity() == CachingAllocator::kEndless) return unknown;
    if (kind.expandable && recording.is_brief()) {
      safe = std::max(safe, halve_towards(allocated_peak.at_least(), search, room));
    } else {
      if (!room || (search.safe_capacity() > *room && !search.fails_at(*room))) search.descend(room.value_or(safe));
      safe = std::max(safe, search.safe_capacity());
    }
    if (!search.has_broken_tie() || safe > room.value_or(safe)) break;
  }
  return larger(bound, Bytes(safe) + Bytes(extra));
}

}  // namespace

DeviceNeed judge_device(const DeviceRecording& recording, Bytes allocated_peak, const Settings& settings) {
  DeviceNeed need{.allocated = allocated_peak, .reserved = allocated_peak};
  if (replays_allocator(settings)) {
    need.reserved = reserved_bytes(recording, allocated_peak, settings.allocator, settings);
  }
  const std::optional<int64_t> room = settings.allocator_room();
  if (!room) return need;
  need.fits = need.reserved.fits(*room);
  // A calibration is played in another way for expandable segments, so it needs a run of its own.
  if (settings.allocator == Allocator::kCaching && !settings.calibrates() && need.fits == false &&
      allocated_peak.fits(*room) == true) {
    const Bytes reserved = reserved_bytes(recording, allocated_peak, Allocator::kExpandable, settings);
    if (reserved.fits(*room) == true) need.reserved_if_expandable = reserved;
  }
  return need;
}

std::optional<bool> fits_device(const DeviceRecording& recording, Bytes allocated_peak, const Settings& settings) {
  const std::optional<int64_t> room = settings.allocator_room();
  if (!room) return std::nullopt;
  if (!replays_allocator(settings)) return allocated_peak.fits(*room);
  return reserved_bytes(recording, allocated_peak, settings.allocator, settings, room).fits(*room);
}

void judge_host(HostNeed& host, const Settings& settings) {
  if (settings.host_memory_bytes) host.fits = host.total().fits(*settings.host_memory_bytes);
}

}  // namespace fxfit
