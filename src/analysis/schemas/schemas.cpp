#include "analysis/schemas/schemas.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "analysis/attention/attention_form.h"
#include "analysis/schemas/argument_text.h"
#include "analysis/schemas/attention_label.h"
#include "analysis/schemas/schema_key.h"

namespace fxfit {
namespace {

// Counts the calls of each distinct schema key.
class SchemaCounter {
 public:
  SchemaCounter(const Graph& graph, const BoundSizes& sizes, SchemaKeyKind kind)
      : graph_(&graph), sizes_(&sizes), operators_(graph), keys_(graph, sizes, operators_, kind) {}

  void count(const Body& body) {
    for (const Node& node : body.nodes) {
      if (node.kind == NodeKind::kOperator && graph_->operators[node.op].has_schema) count(body, node);
    }
  }

  SchemaSummary finish() && {
    SchemaSummary summary;
    summary.entries.reserve(schemas_.size());
    for (Schema& schema : schemas_) {
      schema.entry.label = absl::StrJoin(schema.labels, " | ");
      summary.calls += schema.entry.count;
      summary.entries.push_back(std::move(schema.entry));
    }
    std::ranges::stable_sort(summary.entries, std::greater(), &SchemaEntry::count);
    return summary;
  }

 private:
  struct Schema {
    SchemaEntry entry;
    // Calls with one key can differ in their module's window, or in a flag that DTensor's key leaves out.
    std::set<std::string> labels = {};
  };

  void count(const Body& body, const Node& node) {
    const OperatorInfo* info = operators_[node.op];
    const size_t number = index_.number_of(keys_.build(body, node));
    if (number == schemas_.size()) {
      schemas_.push_back({{.op = std::string(graph_->name_of(node.op)),
                           .arguments = argument_text(*graph_, *sizes_, info, keys_.keyed_arguments())}});
    }
    Schema& schema = schemas_[number];
    if (++schema.entry.count > 1 && schema.labels.empty()) return;
    if (std::optional<AttentionShape> shape = attention_shape(*graph_, *sizes_, body, node, info)) {
      if (shape->window == 0) shape->window = recorded_window(*graph_, node.call);
      schema.labels.insert(attention_label(*shape));
    }
  }

  const Graph* graph_;
  const BoundSizes* sizes_;
  OperatorTable operators_;
  SchemaKeyBuilder keys_;
  SchemaIndex index_;
  std::vector<Schema> schemas_;
};

}  // namespace

SchemaSummary summarize_schemas(const Graph& graph, const BoundSizes& sizes, SchemaKeyKind kind) {
  SchemaCounter counter(graph, sizes, kind);
  counter.count(graph.main);
  for (const Body& body : graph.nested) counter.count(body);
  return std::move(counter).finish();
}

}  // namespace fxfit
