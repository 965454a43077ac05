#include <fmt/format.h>

#include <algorithm>

#include "fxfit/core/text.h"
#include "read/wrapper/interpreter.h"

namespace fxfit::wrapper {
namespace {

using Kind = Value::Kind;

bool starts_with_any(std::string_view name, Words starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

// Checks, devices, streams, events and profilers.
bool takes_no_memory(std::string_view function) {
  return is_among(function,
                  {"assert_alignment", "run_intermediate_hooks", "start_graph", "end_graph", "torch.Event",
                   "_get_stream_by_index", "get_external_object_by_index", "len", "bool", "slice", "os.getenv"}) ||
         starts_with_any(
             function, {"get_raw_stream", "nvtx.", "torch.cuda.nvtx.", "torch.ops.streams.", "torch.ops.profiler."}) ||
         is_among(last_component(function),
                  {"set_device", "current_device", "synchronize", "set_stream", "current_stream", "Stream", "Event",
                   "record", "record_event", "wait", "wait_event", "wait_stream"});
}

// As the operator table spells it. Empty for any other function.
std::string eager_operator(std::string_view function) {
  constexpr std::string_view kOps = "torch.ops.";
  if (function.starts_with(kOps)) return std::string(function.substr(kOps.size()));
  if (function.starts_with("inductor_ops.")) return fmt::format("inductor{}", function.substr(function.find('.')));
  return std::string(starts_with_any(function, {"aten.", "extern_kernels.", "_quantized.", "torch_npu.npu_"}) ? function
                                                                                                              : "");
}

// These give a tensor another storage, or its storage another size.
bool changes_storage(std::string_view op) {
  return starts_with_any(op, {"aten.set_.", "aten.resize_", "inductor.resize_storage_bytes_", "fsdp.set_"});
}

}  // namespace

Value Interpreter::call(TermId term, bool is_discarded) {
  const TermId callee = syntax_.parts(term).front();
  const auto argument = [&](size_t index) { return syntax_.argument(term, index); };
  heap_.spend(syntax_.parts(term).size());
  if (syntax_.is(callee, TermKind::kAttribute)) {
    return call_method(evaluate(syntax_.parts(callee).front()), syntax_.text(callee), term);
  }
  std::string partition;
  if (const auto parts = syntax_.parts(callee); parts.size() == 2 && syntax_.text(parts[0]) == "self.partitions") {
    partition = fmt::format("partition_{}", syntax_.text(parts[1]));
  }
  const std::string_view function = partition.empty() ? syntax_.text(callee) : partition;
  const std::string_view root = function.substr(0, function.find('.'));

  if (outline_.kernels.contains(root) || function.ends_with(".run") || (is_discarded && contains(root, "fused_"))) {
    launch(root, term);
    return {};
  }
  if (starts_with_any(function, {"empty_strided", "torch.empty_strided", "tracked_empty_strided"})) {
    return allocate(function, term);
  }
  if (function == "reinterpret_tensor") return view(argument(0), argument(1));
  if (function == "alloc_from_pool") return view(argument(0), argument(3));
  // An input that is aligned is not copied. A descriptor holds its tensor.
  if (function == "copy_if_misaligned" || function.ends_with("TensorDescriptor.from_tensor"))
    return evaluate(argument(0));
  if (function == "assert_size_stride" || function == "assert_tensor_metadata") {
    describe(argument(0), argument(1), argument(2), function == "assert_size_stride" ? TermId() : argument(3));
    return {};
  }
  if (function == "assert_size_stride_grouped") {
    const auto column = [&](size_t index) {
      if (!syntax_.is(argument(index), TermKind::kList)) throw Stop();
      return syntax_.parts(argument(index));
    };
    if (column(0).size() != column(1).size() || column(0).size() != column(2).size()) throw Stop();
    for (size_t row = 0; row < column(0).size(); ++row) describe(column(0)[row], column(1)[row], column(2)[row], {});
    return {};
  }
  if (const auto found = functions_.find(function); found != functions_.end()) {
    return run_function(found->second, evaluate(argument(0)), false);
  }
  if (function != root && frame_->slots.contains(root) && look_up(root).kind != Kind::kOther) {
    return call_method(look_up(root), function.substr(root.size() + 1), term);
  }
  if (function == "args.clear") return {};
  if (takes_no_memory(function)) return {};
  if (const std::string op = eager_operator(function); !op.empty()) return call_eagerly(op, term, is_discarded);

  std::vector<ExprId> operands;
  for (const TermId operand : syntax_.parts(term).subspan(1)) operands.push_back(number(operand));
  if (const ExprId result = sizes_.apply(function, operands)) return Value::number(result);
  if (function.starts_with("math.")) return {};
  throw Stop();
}

Value Interpreter::call_method(Value object, std::string_view method, TermId term) {
  if (object.kind == Kind::kList && method == "clear") {
    heap_.spend(heap_.slots(object).size());
    for (size_t slot = 0; slot < heap_.slots(object).size(); ++slot) heap_.set(object, slot, {});
    return {};
  }
  Value tensor = as_tensor(object);
  if (tensor.kind != Kind::kTensor) throw Stop();
  if (is_among(method, {"item", "data_ptr", "numel", "storage_offset", "record_stream"})) return {};
  if (is_among(method, {"copy_", "zero_", "fill_"})) return tensor;
  if (method == "size" || method == "stride") return dimensions(tensor, method == "stride", syntax_.argument(term, 0));
  if (method == "as_strided") {
    tensor.view_sizes = size_list(syntax_.argument(term, 0));
    return tensor;
  }
  if (method != "clone") throw Stop();
  const Allocation& source = allocation(tensor);
  return temporary(heap_.new_tensor({.dtype = source.dtype,
                                     .layout = tensor.view_sizes ? SymbolicLayout{*tensor.view_sizes} : source.layout,
                                     .is_on_host = source.is_on_host}));
}

Value Interpreter::allocate(std::string_view function, TermId term) {
  Allocation made{.dtype = DType::from_torch_name(syntax_.text(syntax_.argument(term, 2, "dtype"))),
                  .layout = layout(syntax_.argument(term, 0), syntax_.argument(term, 1))};
  const std::string_view suffix = text_after(function, "empty_strided_", "_");
  const bool is_symmetric = suffix == "p2p";
  place_on(is_symmetric ? "" : suffix.empty() ? syntax_.text(syntax_.keyword(term, "device")) : suffix, made, program_);
  const Value tensor = temporary(heap_.new_tensor(std::move(made)));
  if (is_symmetric) heap_.retain(tensor);  // Symmetric memory is kept for the next call.
  return tensor;
}

Value Interpreter::view(TermId base, TermId sizes) {
  Value tensor = as_tensor(evaluate(base));
  if (tensor.kind != Kind::kTensor) throw Stop();
  tensor.view_sizes = size_list(sizes);
  return tensor;
}

Value Interpreter::dimensions(Value tensor, bool strides, TermId which) {
  std::vector<Value> values;
  const std::optional<SymbolicLayout> known = allocation(tensor).layout;
  if (tensor.view_sizes) {
    if (strides) return {};
    for (const ExprId size : sizes_.of(*tensor.view_sizes)) values.push_back(Value::number(size));
  } else if (const std::vector<int64_t>* example = harness_.example(AllocationId(tensor.index), strides)) {
    for (const int64_t size : *example) values.push_back(Value::number(sizes_.opaque(size)));
  } else if (known) {
    for (const ExprId size : sizes_.of(strides ? known->strides : known->sizes)) values.push_back(Value::number(size));
  }
  if (values.empty()) return {};
  if (!which) return temporary(heap_.new_list(std::move(values)));
  const size_t dimension = position(which);
  return dimension < values.size() ? values[dimension] : Value();
}

// The first check of an input or a result gives its layout.
void Interpreter::describe(TermId tensor, TermId sizes, TermId strides, TermId dtype) {
  const Value checked = as_tensor(evaluate(tensor));
  if (checked.kind != Kind::kTensor) throw Stop();
  if (checked.view_sizes || allocation(checked).layout) return;
  const SymbolicLayout found = layout(sizes, strides);
  allocation(checked).layout = found;
  if (dtype) allocation(checked).dtype = DType::from_torch_name(syntax_.text(dtype));
}

// Of an argument, only which storage it is matters.
Value Interpreter::tensor_argument(TermId term) {
  while (syntax_.is(term, TermKind::kCall) && syntax_.text(syntax_.parts(term).front()) == "reinterpret_tensor") {
    term = syntax_.argument(term, 0);
  }
  return syntax_.is(term, TermKind::kName) ? as_tensor(look_up(syntax_.text(term))) : Value();
}

void Interpreter::launch(std::string_view name, TermId term) {
  std::vector<AllocationId> tensors;
  for (const TermId argument : syntax_.parts(term).subspan(1)) {
    if (const Value tensor = tensor_argument(argument); tensor.kind == Kind::kTensor)
      tensors.emplace_back(tensor.index);
  }
  const auto [entry, is_new] = kernels_.try_emplace(name, Kernel{static_cast<uint32_t>(kernels_.size())});
  Kernel& kernel = entry->second;
  if (is_new) {
    program_.kernels.push_back({std::string(name)});
    if (outline_.kernels.contains(name)) kernel.pointer_types = pointer_types(outline_.kernels.at(name).signature);
  }
  for (size_t index = 0; tensors.size() == kernel.pointer_types.size() && index < tensors.size(); ++index) {
    if (!program_.allocations[tensors[index]].dtype.known())
      pointer_types_[tensors[index]] = kernel.pointer_types[index];
  }
  if (kernel.has_run) return;
  program_.steps.push_back({ProgramStep::Action::kLaunch, heap_.line(), kernel.index});
  kernel.has_run = branch_depth_ == 0;  // Else a later launch may be the first.
}

Value Interpreter::call_eagerly(std::string_view op, TermId term, bool is_discarded) {
  if (changes_storage(op)) throw Stop();
  TermId first = syntax_.argument(term, 0);
  if (syntax_.is(first, TermKind::kList) && !syntax_.parts(first).empty()) first = syntax_.parts(first).front();
  const Value operand = tensor_argument(first);
  const Value out = tensor_argument(syntax_.keyword(term, "out"));
  if (out.kind == Kind::kTensor) {
    // A library's product has the type of its operands.
    if (is_among(op, {"extern_kernels.mm", "extern_kernels.bmm", "extern_kernels.addmm"})) {
      for (const TermId argument : syntax_.parts(term).subspan(1)) {
        const Value factor = tensor_argument(argument);
        if (factor.kind != Kind::kTensor || allocation(factor).dtype.known()) continue;
        pointer_types_.try_emplace(AllocationId(factor.index), allocation(out).dtype);
      }
    }
    if (op.starts_with("extern_kernels.")) return out;
  }
  program_.library_calls.emplace(op);
  if (is_discarded || out.kind == Kind::kTensor) return out;

  const TermId dtype =
      syntax_.keyword(term, "dtype") ? syntax_.keyword(term, "dtype") : syntax_.keyword(term, "out_dtype");
  const Value tensor =
      heap_.new_tensor({.dtype = DType::from_torch_name(syntax_.text(dtype)),
                        .op = std::string(op),
                        .operand = operand.kind == Kind::kTensor ? AllocationId(operand.index) : AllocationId()});
  const Value result = heap_.new_list({tensor}, Kind::kResult);
  call_of_result_[result.index] = eager_calls_.size();
  eager_calls_.push_back({{AllocationId(tensor.index)}});
  return temporary(result);
}

}  // namespace fxfit::wrapper
