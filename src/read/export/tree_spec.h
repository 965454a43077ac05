#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/model/tree_spec.h"

namespace fxfit {

// The specs are JSON texts, as torch.utils._pytree.treespec_dumps writes them. Throws Error for a bad one.
CallSignature read_call_signature(std::string_view in_spec, std::string_view out_spec,
                                  std::span<const std::string> forward_arg_names,
                                  const std::map<std::string, std::vector<std::string>>& namedtuple_fields);

}  // namespace fxfit
