#include "fxfit/analysis/program_check.h"

#include <algorithm>
#include <deque>

#include "analysis/compiled/history.h"
#include "analysis/compiled/launches.h"
#include "analysis/compiled/library_calls.h"
#include "analysis/compiled/pairing.h"
#include "analysis/compiled/program_run.h"
#include "analysis/device/verdict.h"
#include "analysis/events/peak.h"
#include "fxfit/core/error.h"

namespace fxfit {
namespace {

constexpr size_t kTensorsListed = 8;
constexpr size_t kTimelineStretches = 128;

template <class Work>
void at_path_of(const Program& program, Work work) {
  try {
    work();
  } catch (const Error& error) {
    throw error.at(program.path);
  }
}

// Runs one program, or a forward one and then its backward, on a device that holds only what is outside the graph.
class StepCheck {
 public:
  StepCheck(const Settings& settings, const GroupedKernels& grouped)
      : settings_(settings),
        grouped_(grouped),
        events_({&peak_, &recording_, &history_}),
        outside_(events_.allocate({Bytes(settings.step_state_bytes.value_or(0)), Purpose::kStatistics})) {}

  // The program must outlive this.
  ProgramResult run(const SizedProgram& program) {
    ProgramResult result{.path = program->path,
                         .line = program->line,
                         .id = program->id,
                         .kind = program->kind,
                         .device_type = program->device,
                         .dims = program.dims(),
                         .dims_at_example = program.dims_at_example(),
                         .eager_ops = program->eager_ops,
                         .unmodelled_ops = unmodelled_calls(*program)};
    const size_t first_tag = programs_.empty() ? 0 : (*programs_.front())->allocations.size();
    programs_.push_back(&program);
    ProgramRun& run = runs_.emplace_back(program, events_, first_tag, runs_.empty() ? nullptr : &runs_.front());
    peak_.restart();
    const Bytes at_start = held();
    run.run([&](const ProgramKernel& kernel) {
      for (KernelResult* each : grouped_.find(kernel)) launch(*each);
    });
    result.input_bytes = run.input_bytes();
    const Bytes peak = peak_.peak(Place::kDevice);
    const int64_t rise = peak.at_least() - at_start.at_least();
    result.peak_bytes = result.input_bytes + (peak.known() ? Bytes(rise) : Bytes::unknown(rise));
    result.unknowns = run.unknowns();
    allocated_ = larger(allocated_, peak);
    return result;
  }

  // Without what is held outside the graph.
  [[nodiscard]] Bytes peak() const { return excess(allocated_, outside_.block().bytes); }

  void judge(ProgramResult& result) const {
    result.device = judge_device(recording_, allocated_, settings_);
    const size_t moments = history_.moments();
    result.worst = stretch(0, moments);
    const size_t count = settings_.timeline ? std::min(moments, kTimelineStretches) : 0;
    for (size_t index = 0; index < count; ++index) {
      result.timeline.push_back(stretch(moments * index / count, moments * (index + 1) / count));
    }
    if (result.device.fits == true && needs_recording(settings_)) judge_fullest_launch();
  }

 private:
  void launch(KernelResult& kernel) {
    if (&kernel == benchmarked_) run_benchmarks(kernel, events_);
    const int64_t total = note_launch(kernel, held(), settings_).at_least();
    if (total > fullest_launch_.first) fullest_launch_ = {total, &kernel};
  }

  // The allocator is asked about one launch alone, since each takes another run of the whole step.
  void judge_fullest_launch() const {
    KernelResult* kernel = fullest_launch_.second;
    if (kernel == nullptr) return;
    StepCheck again(settings_, grouped_);
    again.benchmarked_ = kernel;
    for (const SizedProgram* program : programs_) again.run(*program);
    if (fits_device(again.recording_, again.allocated_, settings_) == false) refuse_launch(*kernel, settings_);
  }

  [[nodiscard]] Bytes held() const { return peak_.now(Place::kDevice).all.total(); }

  [[nodiscard]] std::pair<const SizedProgram&, AllocationId> origin(TensorTag tag) const {
    const size_t first_count = (*programs_.front())->allocations.size();
    if (tag.index < first_count) return {*programs_.front(), AllocationId(tag.index)};
    return {*programs_.back(), AllocationId(tag.index - first_count)};
  }

  [[nodiscard]] ProgramStretch stretch(size_t first, size_t end) const {
    const size_t moment = history_.worst_moment(first, end);
    ProgramStretch found;
    found.kind = (*programs_.front())->kind;
    found.line = std::max(history_[moment].step, 1U);
    if (const TensorTag tag = history_[moment].block.tensor) {
      const auto [program, id] = origin(tag);
      found.kind = program->kind;
      found.module = program->allocations[id].name;
    }
    std::vector<const Block*> blocks = history_.held_at(moment);
    for (const Block* block : blocks) {
      (block->place == Place::kDevice ? found.device : found.host)[static_cast<size_t>(block->purpose)] += block->bytes;
    }
    std::erase_if(blocks, [](const Block* each) {
      return !each->tensor || each->place == Place::kHost || each->bytes == Bytes();
    });
    const std::span<const Block*> largest = std::span(blocks).first(std::min(blocks.size(), kTensorsListed));
    std::ranges::partial_sort(blocks, blocks.begin() + std::ssize(largest), {},
                              [](const Block* each) { return std::pair(-each->bytes.at_least(), each->tensor.index); });
    for (const Block* block : largest) {
      const auto [program, id] = origin(block->tensor);
      const Allocation& tensor = program->allocations[id];
      found.largest.push_back({tensor.name, tensor.op, tensor.dtype, program.shape({id}), block->bytes});
    }
    return found;
  }

  const Settings& settings_;
  const GroupedKernels& grouped_;
  PeakSink peak_;
  DeviceRecording recording_;
  History history_;
  Events events_;
  Buffer outside_;
  std::vector<const SizedProgram*> programs_;
  std::deque<ProgramRun> runs_;
  Bytes allocated_;
  std::pair<int64_t, KernelResult*> fullest_launch_ = {-1, nullptr};
  const KernelResult* benchmarked_ = nullptr;
};

}  // namespace

std::vector<ProgramResult> check_programs(std::span<const Program> programs, const Settings& settings,
                                          std::span<KernelResult> kernels) {
  if (programs.empty()) return {};
  std::vector<SizedProgram> sized;
  sized.reserve(programs.size());
  for (const Program& program : programs) at_path_of(program, [&] { sized.emplace_back(program, settings); });
  const std::vector<std::optional<size_t>> partners = pair_programs(sized);

  const GroupedKernels grouped(kernels);
  std::vector<ProgramResult> results(programs.size());
  for (size_t index = 0; index < programs.size(); ++index) {
    const std::optional<size_t> partner = partners[index];
    if (partner && programs[index].kind == ProgramKind::kBackward) continue;
    StepCheck step(settings, grouped);
    ProgramResult& result = results[index];
    at_path_of(programs[index], [&] { result = step.run(sized[index]); });
    if (partner) {
      at_path_of(programs[*partner], [&] {
        sized[*partner] = SizedProgram(programs[*partner], settings, &sized[index]);
        results[*partner] = step.run(sized[*partner]);
      });
    }
    step.judge(result);
    if (!partner) continue;
    result.step_peak_bytes = step.peak();
    result.partner = partner;
    results[*partner].partner = index;
    results[*partner].device = result.device;
    results[*partner].worst = result.worst;
  }
  return results;
}

}  // namespace fxfit
