#include "analysis/compiled/library_calls.h"

#include <algorithm>
#include <array>

#include "analysis/operators/operator_table.h"
#include "fxfit/core/text_map.h"

namespace fxfit {
namespace {

// "aten.sort" of "aten.sort.stable".
std::string_view family_of(std::string_view op) { return op.substr(0, op.find('.', op.find('.') + 1)); }

}  // namespace

bool returns_its_operand(std::string_view op) {
  // Their schemas say that they may.
  constexpr auto kMayCopy = std::to_array<std::string_view>(
      {"aten.reshape", "aten.reshape_as", "aten.contiguous", "aten.flatten", "aten.ravel", "aten.to",
       "aten.resolve_conj", "aten.resolve_neg", "aten.conj_physical", "aten.pin_memory"});
  const std::optional<OperatorInfo> info = find_operator(op);
  return info && info->aliased_parameters.size() == 1 && info->aliased_parameters.front() == 0 &&
         std::ranges::find(kMayCopy, family_of(op)) == kMayCopy.end();
}

std::vector<std::string> unmodelled_calls(const Program& program) {
  // Measurements go by the operand's dtype, which is kept only for a call that has a result.
  ViewMap<bool> needs_nothing;
  for (const Allocation& result : program.allocations) {
    if (result.op.empty()) continue;
    const Measurement measured = find_measurement(family_of(result.op));
    const DType operand = result.operand ? program.allocations[result.operand].dtype : DType();
    bool& so_far = needs_nothing.try_emplace(result.op, true).first->second;
    so_far = so_far && operand.known() && measured.needs_no_workspace(operand, true) &&
             measured.needs_no_workspace(operand, false);
  }
  std::vector<std::string> unmodelled;
  for (const std::string& op : program.library_calls) {
    if (!needs_nothing[op] && find_measurement(family_of(op)).kind != OperatorKind::kView) unmodelled.push_back(op);
  }
  return unmodelled;
}

}  // namespace fxfit
