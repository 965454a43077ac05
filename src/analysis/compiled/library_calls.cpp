#include "analysis/compiled/library_calls.h"

#include <algorithm>
#include <array>

#include "analysis/operators/operator_table.h"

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
  return {program.library_calls.begin(), program.library_calls.end()};
}

}  // namespace fxfit
