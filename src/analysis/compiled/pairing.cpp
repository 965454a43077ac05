#include "analysis/compiled/pairing.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

namespace fxfit {
namespace {

// Of the forward programs with its id, a backward one is held against this many on either side of it.
constexpr ptrdiff_t kReach = 128;

// AOTAutograd hands the last of the forward's outputs to the backward. What is not known may agree.
bool takes_outputs_of(const SizedProgram& backward, const SizedProgram& forward) {
  const std::span<const ProgramTensor> saved = backward->saved_inputs;
  if (saved.size() > forward->outputs.size() || (saved.empty() && backward->id.empty())) return false;
  return std::ranges::equal(saved, std::span(forward->outputs).last(saved.size()),
                            [&](const ProgramTensor& in, const ProgramTensor& out) {
                              const DType taken = backward->allocations[in.allocation].dtype;
                              const DType given = forward->allocations[out.allocation].dtype;
                              if (!in.sizes && !out.sizes && taken.known() && given.known() && taken != given)
                                return false;
                              const SizedProgram::Shape wanted = backward.shape(in);
                              const SizedProgram::Shape made = forward.shape(out);
                              return !wanted || !made || wanted == made;
                            });
}

}  // namespace

// Every process numbers its programs from 0, so of those that would do, the one that was written nearest is taken.
std::vector<std::optional<size_t>> pair_programs(std::span<const SizedProgram> programs) {
  std::map<std::string_view, std::vector<size_t>> forwards;
  for (size_t index = 0; index < programs.size(); ++index) {
    const SizedProgram& program = programs[index];
    if (program->kind == ProgramKind::kForward && !program->unread) forwards[program->id].push_back(index);
  }
  std::vector<std::optional<size_t>> partners(programs.size());
  for (size_t index = 0; index < programs.size(); ++index) {
    const SizedProgram& backward = programs[index];
    if (backward->kind != ProgramKind::kBackward) continue;
    const std::vector<size_t>& all = forwards[backward->id];
    const auto next = std::ranges::lower_bound(all, index);
    std::vector<std::tuple<ptrdiff_t, bool, size_t, size_t>> nearest;
    for (const size_t other :
         std::span(next - std::min(kReach, next - all.begin()), next + std::min(kReach, all.end() - next))) {
      if (partners[other]) continue;
      const auto unshared = backward->path.end() - std::ranges::mismatch(backward->path, programs[other]->path).in1;
      nearest.emplace_back(unshared, other > index, std::max(other, index) - std::min(other, index), other);
    }
    std::ranges::sort(nearest);
    const auto found = std::ranges::find_if(
        nearest, [&](const auto& each) { return takes_outputs_of(backward, programs[std::get<3>(each)]); });
    if (found == nearest.end()) continue;
    partners[index] = std::get<3>(*found);
    partners[std::get<3>(*found)] = index;
  }
  return partners;
}

}  // namespace fxfit
