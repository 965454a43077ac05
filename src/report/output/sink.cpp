#include "fxfit/report/sink.h"

namespace fxfit {

void Sink::flush() {
  if (used_ > 0) receiver_({buffer_.data(), std::exchange(used_, 0)});
}

void Sink::write_across_chunks(std::string_view text) {
  while (!text.empty()) {
    if (used_ == kChunkBytes) flush();
    const size_t copied = text.copy(buffer_.data() + used_, kChunkBytes - used_);
    used_ += copied;
    text.remove_prefix(copied);
  }
}

}  // namespace fxfit
