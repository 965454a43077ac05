#pragma once

#include <vector>

#include "analysis/storages/storages.h"

namespace fxfit {

// An export builds one boolean mask that its batch shares. transformers builds one for each padded sample, an additive
// one for eager attention, and none without padding (`create_causal_mask`). This sets the bytes of the storages
// accordingly, and gives the nodes that do not run.
std::vector<NodeId> size_masks(const Graph& graph, const BoundSizes& sizes,
                               const IdVector<OperatorId, OperatorTraits>& traits, const Storages& storages,
                               AttentionForm form, IdVector<StorageId, Bytes>& bytes);

}  // namespace fxfit
