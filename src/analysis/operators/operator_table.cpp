#include "analysis/operators/operator_table.h"

#include <algorithm>
#include <array>
#include <string>

#include "fxfit/core/embedded.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

using Row = std::array<std::string_view, 3>;

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

Row take_row(std::string_view& rows) {
  std::string_view line = take_until(rows, '\n');
  return {take_until(line, '\t'), take_until(line, '\t'), line};
}

// The sorted table from its first row whose name is not below `name`.
std::string_view rows_from(std::string_view table, std::string_view name) {
  size_t low = 0;
  size_t high = table.size();
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    const size_t start = middle == 0 ? 0 : table.rfind('\n', middle - 1) + 1;
    std::string_view rest = table.substr(start);
    if (take_row(rest)[0] < name) {
      low = table.size() - rest.size();
    } else {
      high = start;
    }
  }
  return table.substr(low);
}

std::optional<Row> find_row(std::string_view file, std::string_view name) {
  std::string_view rows = rows_from(embedded_file(file), name);
  const Row row = take_row(rows);
  return row[0] == name ? std::optional(row) : std::nullopt;
}

OperatorInfo parse_operator(const Row& row) {
  OperatorInfo info{.parameters = split(row[1], ',')};
  info.positional_count = info.index_of("*").value_or(info.parameters.size());
  std::erase(info.parameters, "*");
  for (std::string_view alias : split(row[2], ',')) {
    info.aliased_parameters.push_back(alias == "-" ? std::nullopt : std::optional<size_t>(parse_count(alias)));
  }
  return info;
}

// The table has no types, but an overload whose first operand is a number has a name such as Scalar or Scalar_Tensor.
int preference(const Row& row) {
  const std::string_view overload = last_component(row[0]);
  if (parse_operator(row).writes_to_keyword()) return 0;
  if (overload == "default") return 4;
  if (overload == "Tensor") return 3;
  return overload.starts_with("Scalar") ? 1 : 2;
}

std::optional<Row> find_operator_row(std::string_view name) {
  if (std::ranges::count(name, '.') != 1) return name.empty() ? std::nullopt : find_row("operators.tsv", name);
  const std::string prefix = std::string(name) + '.';
  std::string_view rows = rows_from(embedded_file("operators.tsv"), prefix);
  std::optional<Row> best;
  while (rows.starts_with(prefix)) {
    const Row row = take_row(rows);
    if (!best || preference(row) > preference(*best)) best = row;
  }
  return best;
}

}  // namespace

std::optional<size_t> OperatorInfo::index_of(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter);
  return found != parameters.end() ? std::optional<size_t>(found - parameters.begin()) : std::nullopt;
}

bool OperatorInfo::writes_to_keyword() const {
  return std::ranges::any_of(aliased_parameters, [&](auto alias) { return alias && *alias >= positional_count; });
}

bool Measurement::needs_no_workspace(DType dtype, bool are_contiguous) const {
  const std::string_view letters = dtype.is_complex()       ? "zZ"
                                   : dtype.is_floating()    ? (dtype.bits() < 32 ? "hH" : "fF")
                                   : dtype.name() == "bool" ? "bB"
                                                            : "iI";
  return operands.find(letters[are_contiguous ? 0 : 1]) != std::string_view::npos;
}

Measurement find_measurement(std::string_view family) {
  constexpr std::array<std::string_view, 5> kKinds{"", "view", "pointwise", "kernel", "composite"};
  const std::optional<Row> row = family.empty() ? std::nullopt : find_row("no_workspace.tsv", family);
  if (!row) return {};
  return {static_cast<OperatorKind>(std::ranges::find(kKinds, (*row)[1]) - kKinds.begin()), (*row)[2]};
}

std::optional<OperatorInfo> find_operator(std::string_view name) {
  const std::optional<Row> row = find_operator_row(name);
  return row ? std::optional(parse_operator(*row)) : std::nullopt;
}

std::optional<StaticArguments> find_static_arguments(std::string_view name) {
  const std::optional<Row> declared = find_operator_row(name);
  const std::optional<Row> row = find_row("dtensor.tsv", declared ? (*declared)[0] : name);
  if (!row || name.empty()) return std::nullopt;
  return StaticArguments{static_cast<size_t>(parse_count((*row)[1])), split((*row)[2], ',')};
}

OperatorTable::OperatorTable(const Graph& graph) {
  infos_.reserve(graph.operators.size());
  for (OperatorId op : graph.operators.ids()) infos_.add(find_operator(graph.name_of(op)));
}

const Argument* CallArguments::find(std::string_view parameter) const {
  if (const Argument* argument = named(parameter)) return argument;
  const std::optional<size_t> index = info_ != nullptr ? info_->index_of(parameter) : std::nullopt;
  const Argument* argument = index ? passed_at(*index) : nullptr;
  return argument != nullptr && !argument->name ? argument : nullptr;
}

const Argument* CallArguments::at(size_t parameter_index) const {
  if (info_ == nullptr) return passed_at(parameter_index);
  return parameter_index < info_->parameters.size() ? find(info_->parameters[parameter_index]) : nullptr;
}

const Argument* CallArguments::named(std::string_view parameter) const {
  for (size_t at = 0; at < arguments_.size(); at += arguments_[at].extent()) {
    if (arguments_[at].name && (*strings_)[arguments_[at].name] == parameter) return &arguments_[at];
  }
  return nullptr;
}

const Argument* CallArguments::passed_at(size_t position) const {
  size_t at = 0;
  for (; at < arguments_.size() && position > 0; --position) at += arguments_[at].extent();
  return at < arguments_.size() && arguments_[at].passing != Passing::kKeyword ? &arguments_[at] : nullptr;
}

}  // namespace fxfit
