#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace twostep::http {

struct Field {
  std::string_view name;
  std::string_view value;

  bool is(std::string_view other) const { return equals_ignoring_case(name, other); }

  /// "name: value\r\n", for a field that belongs to a `Headers`.
  std::string_view line() const { return {name.data(), name.size() + value.size() + 4}; }
};

/// Fields in their order and spelling. Whoever adds one has checked its syntax.
/// The views that it gives out last until the next `add`, and must not be passed to it.
class Headers {
  struct Entry {
    uint32_t offset;
    uint32_t name_size;
    uint32_t value_size;
  };

 public:
  class Iterator {
   public:
    Iterator(const Headers& headers, size_t index) : headers_(&headers), index_(index) {}
    Field operator*() const { return headers_->field(headers_->entries_[index_]); }
    void operator++() { ++index_; }
    bool operator==(const Iterator&) const = default;

   private:
    const Headers* headers_;
    size_t index_;
  };

  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  void add(std::string_view name, std::string_view value);

  /// Replaces every field of that name with one.
  void set(std::string_view name, std::string_view value);

  void remove(std::string_view name);

  template <typename Predicate>
  void remove_if(Predicate matches) {
    std::erase_if(entries_, [&](const Entry& entry) { return matches(field(entry)); });
  }

  /// The first value of that name.
  std::optional<std::string_view> find(std::string_view name) const;

  /// Every value of that name, joined by `separator`.
  std::string join(std::string_view name, std::string_view separator = ", ") const;

 private:
  Field field(const Entry& entry) const {
    const char* name = text_.data() + entry.offset;
    return {{name, entry.name_size}, {name + entry.name_size + 2, entry.value_size}};
  }

  std::string text_;  // HTTP/1.1 lines, ready to send. Removed ones stay as gaps.
  std::vector<Entry> entries_;
};

}  // namespace twostep::http
