#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace twostep {

/// At most `capacity` values by key; the one used longest ago makes room. Not thread-safe.
template <typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}
  LruCache(const LruCache&) = delete;
  LruCache& operator=(const LruCache&) = delete;

  /// Null if absent. Counts as a use.
  Value* use(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->second;
  }

  /// The same, but leaves the order alone.
  Value* peek(std::string_view key) {
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &found->second->second;
  }

  void put(std::string_view key, Value value) {
    erase(key);
    entries_.emplace_front(key, std::move(value));
    index_.emplace(entries_.front().first, entries_.begin());
    if (entries_.size() > capacity_) erase(entries_.back().first);
  }

  void erase(std::string_view key) {
    if (const auto node = index_.extract(key)) entries_.erase(node.mapped());
  }

  size_t capacity() const { return capacity_; }

  /// The key that the next new one would push out; null while there is room.
  const std::string* next_victim() const {
    return index_.size() < capacity_ ? nullptr : &entries_.back().first;
  }

 private:
  using Entries = std::list<std::pair<const std::string, Value>>;

  size_t capacity_;
  Entries entries_;  // The most recently used first.
  // A tree, because a hash table stalls whoever makes it grow.
  std::map<std::string_view, typename Entries::iterator> index_;
};

}  // namespace twostep
