#pragma once

#include <fmt/core.h>

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace fxfit {

// Hands text on in chunks, so that a large report is never held whole. The receiver may throw, so the destructor does
// not flush; each function that writes a whole document does.
class Sink {
 public:
  using Receiver = std::function<void(std::string_view)>;
  static constexpr size_t kChunkBytes = size_t{64} << 10;

  explicit Sink(Receiver receiver) : receiver_(std::move(receiver)), buffer_(kChunkBytes) {}

  void write(std::string_view text) {
    if (text.size() > kChunkBytes - used_) return write_across_chunks(text);
    used_ += text.copy(buffer_.data() + used_, text.size());
  }
  void write(char character) {
    if (used_ == kChunkBytes) flush();
    buffer_[used_++] = character;
  }
  // fill(char* start) may use `room` characters, which is at most a chunk, and returns the end of those that count.
  template <class Fill>
  void write_in_place(size_t room, Fill&& fill) {
    if (room > kChunkBytes - used_) flush();
    used_ = static_cast<size_t>(fill(buffer_.data() + used_) - buffer_.data());
  }
  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    write(fmt::format(format, std::forward<Args>(args)...));
  }
  void flush();

 private:
  void write_across_chunks(std::string_view text);

  Receiver receiver_;
  std::vector<char> buffer_;
  size_t used_ = 0;
};

}  // namespace fxfit
