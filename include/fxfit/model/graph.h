#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/core/dtype.h"
#include "fxfit/core/id.h"
#include "fxfit/core/string_pool.h"
#include "fxfit/model/argument.h"
#include "fxfit/model/expression.h"
#include "fxfit/model/tree_spec.h"

// The one graph behind every format: flat arrays and ids. GraphBuilder makes it.
namespace fxfit {

using TypeId = Id<struct TypeTag>;
using NodeId = Id<struct NodeTag>;
using WeightId = Id<struct WeightTag>;
using OperatorId = Id<struct OperatorTag>;
using ModuleId = Id<struct ModuleTag>;
using CallId = Id<struct CallTag>;
using RepeatId = Id<struct RepeatTag>;

// Equal types are stored once.
struct TensorType {
  DType dtype;
  StringId device;  // Interned; none where the format has no devices.
  Range sizes;      // In Graph::dimensions, as are the strides.
  Range strides;
};

enum class ValueKind : uint8_t {
  kUnknown,  // The file does not say, so it may be a tensor of any size.
  kTensor,
  kScalar,  // A size, a flag, None: anything that takes no device memory.
  kTuple,   // Stands for its node's other results, which getitem selects from.
};

struct Value {
  StringId name;
  ValueKind kind = ValueKind::kUnknown;
  NodeId producer = {};    // Within its body. None for a weight that is read without a get_attr node.
  TypeId type = {};        // Of a tensor.
  ExprId scalar = {};      // Of a scalar, where the file gives it.
  WeightId weight = {};    // If it is one.
  NodeId held_until = {};  // The last node during which a Python name held it, if the graph records locals.
  RepeatId repeat = {};
};

// A parameter, buffer or constant.
struct Weight {
  StringId name;
  TypeId type;            // None if its size is unknown.
  WeightId tied_to = {};  // The weight that owns its storage, where the file shows that. An owner is tied to none.
  uint32_t copy = 0;      // Its number in a repeat, whose copies all have the first one's `name`.
};

struct Operator {
  StringId name;    // "aten.view.default", "higher_order.cond", "onnx.MatMul", or a plain FX target as written.
  bool has_schema;  // Its nodes are the calls that the schema analysis counts.
};

enum class NodeKind : uint8_t {
  kPlaceholder,  // A user input, or an input of a nested graph.
  kGetAttr,
  kOperator,
  kOpaqueModule,  // A call_module node: its insides are not in the file.
  kOutput,
};

struct Node {
  StringId name;
  NodeKind kind = NodeKind::kOperator;
  OperatorId op = {};    // Of a kOperator.
  CallId call = {};      // The innermost module call that it runs in, or that it is. None in the root module.
  Range arguments = {};  // In Body::arguments.
  Range results = {};    // In Body::results.
  RepeatId repeat = {};
};

// A list of nodes in program order, each after all that it reads. A nested one has a placeholder for each operand.
// It may also read an enclosing body's values directly, if the node that holds it has them among its arguments.
struct Body {
  IdVector<NodeId, Node> nodes;
  std::vector<Argument> arguments;
  std::vector<ValueId> results;

  [[nodiscard]] std::span<const Argument> arguments_of(const Node& node) const { return node.arguments.of(arguments); }
  [[nodiscard]] std::span<const ValueId> results_of(const Node& node) const { return node.results.of(results); }
};

struct Module {
  StringId path;
  Range classes = {};            // In Graph::class_names: its own class, then any recorded bases. May be empty.
  Range weights = {};            // In Graph::module_weights: all that it holds, if it is called as an opaque module.
  int64_t attention_window = 0;  // 0 if none is recorded.
  ModuleId original = {};        // For a later copy in a repeat, the first.
};

// One call of a module. The root module is the program itself, and has none. A parent comes before its children.
struct ModuleCall {
  ModuleId module;
  CallId parent = {};
  RepeatId repeat = {};
};

// Nodes of the main body that run `count` times in a row, as for each of a block's experts. Its nodes, values and calls
// are stored once, and stand for all their copies. A value that is held until its own producer is held until the next
// copy of that. Modules and weights are stored for each copy, one copy after another, since patterns tell them apart.
struct Repeat {
  Range nodes;
  uint32_t count = 0;
  Range modules;  // Of the first copy, as are the weights. The first module holds the others.
  Range weights;
};

enum class GraphFormat : uint8_t { kExport, kPlainFx, kOnnx };

// What a graph knows of how long Python's names hold its tensors.
enum class Locals : uint8_t {
  kNoPython,
  kUnrecordable,
  kOmitted,  // Another export of the model could record them.
  kRecorded,
};

// What a model's code does that its graph does not show. fxfit-export records these.
struct Quirks {
  bool are_recorded = false;     // Else those that the graph hints at are inferred from it.
  bool keeps_mask = false;       // It builds its attention mask even for a batch with no padding.
  bool moves_token_ids = false;  // To the embedding's device, which hides that call from llm-compressor's tracer.
  std::string output_head;       // The path of the module that gives the logits. Empty if it names none.
};

// A tensor that a decoder keeps for its next call: keys, values, latents or a recurrent state.
struct CachedTensor {
  ModuleId module;  // The layer that makes it. None if no layer does.
  ExprId bytes;
};

struct Graph {
  GraphFormat format = GraphFormat::kPlainFx;  // For the report. Analyses go by the facts below.
  std::string program;                         // Its name, in an archive that holds several.

  StringPool strings;
  Expressions expressions;
  std::vector<ExprId> dimensions;
  IdVector<TypeId, TensorType> types;
  IdVector<ValueId, Value> values;
  IdVector<WeightId, Weight> weights;
  IdVector<OperatorId, Operator> operators;

  Body main;
  IdVector<BodyId, Body> nested;  // A body comes after those that it holds.
  IdVector<RepeatId, Repeat> repeats;

  IdVector<ModuleId, Module> modules;
  IdVector<CallId, ModuleCall> calls;
  std::vector<StringId> class_names;  // Bare and interned.
  std::vector<WeightId> module_weights;
  bool records_base_classes = false;
  Locals locals = Locals::kUnrecordable;
  bool keeps_weight_layouts = false;          // A Linear's weight is outputs by inputs, as PyTorch has it.
  bool branches_after_layers = false;         // On an argument, which llm-compressor's tracer cannot follow.
  std::vector<std::string> no_split_classes;  // The model's `_no_split_modules`, where the file records them.
  Quirks quirks;

  std::vector<CachedTensor> kv_cache;  // No node makes these. Only `fxfit-export --kv-cache` records them.
  std::string kv_cache_failure;        // Why the cache could not be sized. It then has one tensor of unknown size.
  bool takes_text_only = false;        // It has parts for images or audio, and was given tokens alone.
  bool assumes_float32 = false;        // Neither its config nor the user named a dtype.
  bool is_quantized = false;           // Its weights have the sizes of a quantized checkpoint.
  int least_capability = 0;            // If set, those sizes hold only on a GPU of this compute capability.
  bool shortens_loops = false;         // A scan has only its first passes. That keeps the peak, but not under autograd.

  std::optional<CallSignature> signature;  // Without one, inputs and outputs go by their names in the graph.
  // For each leaf of the signature's inputs, or else for each placeholder: its value, or none for a constant.
  std::vector<ValueId> user_inputs;
  bool has_unchecked_guards = false;  // It holds only for sizes that pass conditions which fxfit cannot evaluate.
  bool omits_nested_graphs = false;   // The file has higher-order calls without the graphs that they run.
  std::string missing_sizes_advice;   // How to add the sizes that this file lacks, where the reader knows.

  [[nodiscard]] std::span<const ExprId> sizes_of(TypeId type) const { return types[type].sizes.of(dimensions); }
  [[nodiscard]] std::span<const ExprId> strides_of(TypeId type) const { return types[type].strides.of(dimensions); }
  [[nodiscard]] std::span<const StringId> classes_of(ModuleId id) const { return modules[id].classes.of(class_names); }
  [[nodiscard]] std::string_view name_of(ValueId value) const { return strings[values[value].name]; }
  [[nodiscard]] std::string_view name_of(OperatorId op) const { return op ? strings[operators[op].name] : ""; }
  [[nodiscard]] std::string_view path_of(ModuleId module) const { return strings[modules[module].path]; }
  [[nodiscard]] std::string_view path_of(CallId call) const { return call ? path_of(calls[call].module) : ""; }
  [[nodiscard]] ModuleId original_of(ModuleId module) const {
    return modules[module].original ? modules[module].original : module;
  }
  [[nodiscard]] WeightId owner_of(WeightId weight) const {
    return weights[weight].tied_to ? weights[weight].tied_to : weight;
  }
};

}  // namespace fxfit
