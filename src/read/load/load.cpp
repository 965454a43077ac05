#include "fxfit/read/load.h"

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "read/export/export_program.h"
#include "read/export/pt2_archive.h"
#include "read/fx/plain_fx.h"
#include "read/inductor/inductor_text.h"
#include "read/inductor/kernel_json.h"
#include "read/load/input_kind.h"
#include "read/onnx/onnx.h"

namespace fxfit {

PaddedText text_of(PaddedText bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return bytes.view().starts_with(kByteOrderMark) ? bytes.substr(kByteOrderMark.size()) : bytes;
}

Contents load(const InputBytes& input) {
  constexpr size_t kFirstBytes = 64;
  if (is_archive(input.part(0, kFirstBytes).view())) return {.graphs = read_pt2_archive(input)};
  refuse_by_first_bytes(input.part(0, kFirstBytes).view());

  const PaddedText text = text_of(input.text());
  Contents contents;
  switch (input_kind(text.view())) {
    case InputKind::kOnnx: contents.graphs.push_back(read_onnx(text.view())); break;
    case InputKind::kExportProgram: contents.graphs.push_back(read_export_program(text)); break;
    case InputKind::kPlainFx: contents.graphs.push_back(read_plain_fx(text)); break;
    case InputKind::kKernelJson: contents.kernels = read_kernel_json(text); break;
    case InputKind::kText: contents.kernels = read_inductor_text(text.view()); break;
  }
  if (contents.graphs.empty() && contents.kernels.empty()) {
    fail<ForeignInput>(
        "no graph or kernel found: it is text with no inductor_meta in it; if it is meant as JSON, "
        "it must start with '{{' or '[', and not with '{}'",
        excerpt(text.view().substr(0, text.view().find_first_of("\r\n"))));
  }
  return contents;
}

}  // namespace fxfit
