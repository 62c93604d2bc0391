#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace twostep {

/// How many of something all threads hold together.
class SharedCount {
 public:
  /// One of them, until it is destroyed or assigned to. It must not outlive the count.
  class Unit {
   public:
    Unit() = default;
    Unit(Unit&& other) noexcept : count_(std::exchange(other.count_, nullptr)) {}
    Unit& operator=(Unit&& other) noexcept {
      Unit taken(std::move(other));
      std::swap(count_, taken.count_);
      return *this;
    }
    ~Unit() {
      if (count_ != nullptr) count_->value_.fetch_sub(1);
    }

    explicit operator bool() const { return count_ != nullptr; }

   private:
    friend class SharedCount;
    explicit Unit(SharedCount& count) : count_(&count) {}

    SharedCount* count_ = nullptr;
  };

  size_t get() const { return value_.load(std::memory_order_relaxed); }

  Unit take() {
    value_.fetch_add(1);
    return Unit(*this);
  }

  /// An empty unit if `limit` are held already.
  Unit take_below(size_t limit) {
    for (size_t held = get(); held < limit;) {
      if (value_.compare_exchange_weak(held, held + 1)) return Unit(*this);
    }
    return {};
  }

  /// For what is not counted one by one: replaces the caller's part of the total.
  void replace(size_t before, size_t after) { value_.fetch_add(after - before, std::memory_order_relaxed); }

 private:
  std::atomic<size_t> value_ = 0;
};

}  // namespace twostep
