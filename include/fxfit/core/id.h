#pragma once

#include <cassert>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace fxfit {

// A typed index into a flat array. The default one refers to nothing and is false.
template <class Tag>
struct Id {
  static constexpr uint32_t kNone = UINT32_MAX;
  uint32_t index = kNone;

  constexpr Id() = default;
  constexpr explicit Id(size_t position) : index(static_cast<uint32_t>(position)) {}
  constexpr explicit operator bool() const { return index != kNone; }
  friend constexpr auto operator<=>(Id, Id) = default;

  template <class State>
  friend State AbslHashValue(State state, Id id) {
    return State::combine(std::move(state), id.index);
  }
};

// A vector that only its own kind of id can index.
template <class IdType, class T>
class IdVector : private std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::assign, Base::back, Base::begin, Base::empty, Base::end, Base::reserve, Base::resize, Base::size;
  using Base::Base;

  IdType add(T element) {
    Base::push_back(std::move(element));
    return IdType(size() - 1);
  }
  decltype(auto) operator[](IdType id) {
    assert(id.index < size());
    return Base::operator[](id.index);
  }
  decltype(auto) operator[](IdType id) const {
    assert(id.index < size());
    return Base::operator[](id.index);
  }

  // All of its ids, for a range-based loop.
  class Ids {
   public:
    struct Iterator {
      uint32_t index;
      IdType operator*() const { return IdType(index); }
      void operator++() { ++index; }
      bool operator==(const Iterator&) const = default;
    };
    explicit Ids(size_t count) : count_(static_cast<uint32_t>(count)) {}
    [[nodiscard]] Iterator begin() const { return {0}; }
    [[nodiscard]] Iterator end() const { return {count_}; }

   private:
    uint32_t count_;
  };
  [[nodiscard]] Ids ids() const { return Ids(size()); }
};

// The positions [begin, end) of a flat array.
struct Range {
  uint32_t begin = 0;
  uint32_t end = 0;

  Range() = default;
  Range(size_t first, size_t past_last) : begin(static_cast<uint32_t>(first)), end(static_cast<uint32_t>(past_last)) {}

  [[nodiscard]] uint32_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return begin == end; }
  [[nodiscard]] bool contains(uint32_t position) const { return begin <= position && position < end; }
  template <class T>
  [[nodiscard]] std::span<const T> of(const std::vector<T>& elements) const {
    return {elements.data() + begin, size()};
  }
  friend bool operator==(Range, Range) = default;
};

}  // namespace fxfit
