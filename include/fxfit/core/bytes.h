#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "fxfit/core/checked.h"

namespace fxfit {

// A byte count that may be unknown. An unknown one keeps what is certain as a lower bound, so that it can be shown
// not to fit, though never to fit.
class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(int64_t count) : encoded_(count) {}
  static constexpr Bytes unknown(int64_t at_least = 0) { return Bytes(~at_least); }

  [[nodiscard]] constexpr bool known() const { return encoded_ >= 0; }
  [[nodiscard]] constexpr int64_t at_least() const { return encoded_ ^ doubt(); }
  [[nodiscard]] constexpr std::optional<int64_t> exact() const {
    return known() ? std::optional(encoded_) : std::nullopt;
  }

  // Empty where neither answer can be shown.
  [[nodiscard]] constexpr std::optional<bool> fits(int64_t budget) const {
    if (at_least() > budget) return false;
    return known() ? std::optional(true) : std::nullopt;
  }

  friend Bytes operator+(Bytes a, Bytes b) {
    return Bytes(checked_add(a.at_least(), b.at_least()) ^ (a.doubt() | b.doubt()));
  }
  friend Bytes operator*(Bytes a, int64_t factor) { return Bytes(checked_mul(a.at_least(), factor) ^ a.doubt()); }
  friend Bytes larger(Bytes a, Bytes b) {
    return Bytes(std::max(a.at_least(), b.at_least()) ^ (a.doubt() | b.doubt()));
  }
  // What `a` has beyond `b`, or 0.
  friend Bytes excess(Bytes a, Bytes b) {
    return b.known() ? Bytes(std::max<int64_t>(a.at_least() - b.at_least(), 0) ^ a.doubt()) : unknown();
  }
  Bytes& operator+=(Bytes other) { return *this = *this + other; }
  friend constexpr bool operator==(Bytes, Bytes) = default;

 private:
  // All ones if it is unknown, and none if it is known. Exclusive or with it encodes and decodes, with no branch.
  [[nodiscard]] constexpr int64_t doubt() const { return encoded_ >> 63; }

  int64_t encoded_ = 0;  // A count is never negative, which leaves the negative range for lower bounds.
};

// A sum that terms can leave again, so it is known once more when the last unknown term has left.
class RunningBytes {
 public:
  void add(Bytes term) {
    at_least_ = checked_add(at_least_, term.at_least());
    unknown_terms_ += term.known() ? 0 : 1;
  }
  void remove(Bytes term) {
    at_least_ = checked_sub(at_least_, term.at_least());
    unknown_terms_ -= term.known() ? 0 : 1;
  }
  RunningBytes& operator+=(const RunningBytes& change) {
    at_least_ = checked_add(at_least_, change.at_least_);
    unknown_terms_ += change.unknown_terms_;
    return *this;
  }
  [[nodiscard]] int64_t at_least() const { return at_least_; }
  [[nodiscard]] Bytes total() const { return unknown_terms_ == 0 ? Bytes(at_least_) : Bytes::unknown(at_least_); }
  // Makes it the larger of the two sums, which is unknown if either is.
  void raise_to(const RunningBytes& other) {
    at_least_ = std::max(at_least_, other.at_least_);
    unknown_terms_ |= other.unknown_terms_;
  }

 private:
  int64_t at_least_ = 0;
  int64_t unknown_terms_ = 0;
};

}  // namespace fxfit
