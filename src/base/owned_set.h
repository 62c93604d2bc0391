#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace twostep {

/// The base of a member of an `OwnedSet`.
class SetMember {
  template <typename>
  friend class OwnedSet;

  uint32_t index_ = 0;
};

/// Owns objects in no particular order. Adding and removing take constant time and allocate no node.
template <typename T>
class OwnedSet {
 public:
  template <typename Derived>
  Derived& add(std::unique_ptr<Derived> member) {
    Derived& added = *member;
    added.index_ = static_cast<uint32_t>(members_.size());
    members_.push_back(std::move(member));
    return added;
  }

  std::unique_ptr<T> remove(T& member) {
    members_.back()->index_ = member.index_;
    std::swap(members_[member.index_], members_.back());
    std::unique_ptr<T> removed = std::move(members_.back());
    members_.pop_back();
    return removed;
  }

  /// The members as of now, for a loop that may add or remove some.
  std::vector<T*> list() const {
    std::vector<T*> pointers;
    pointers.reserve(members_.size());
    for (const auto& member : members_) pointers.push_back(member.get());
    return pointers;
  }

  size_t size() const { return members_.size(); }
  bool empty() const { return members_.empty(); }

 private:
  std::vector<std::unique_ptr<T>> members_;
};

}  // namespace twostep
