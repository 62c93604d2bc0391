#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/text.h"

namespace twostep::http {

/// The part of `same_name` that names of different lengths never reach.
bool same_when_folded(std::string_view a, std::string_view b);

/// Whether some recipient would take the two names for one. CGI and its heirs give "X-User", "x_user" and
/// "X~User" the same variable, so neither case nor the kind of punctuation counts.
inline bool same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && same_when_folded(a, b);
}

struct Field {
  std::string_view name;
  std::string_view value;
  bool sensitive = false;  // Its sender asked that no hop compress it (RFC 7541 §7.1.3).

  /// Believe a field only if it `is` the one wanted, and drop it whenever it `passes_for` an unwanted one.
  bool is(std::string_view other) const { return equals_ignoring_case(name, other); }
  bool passes_for(std::string_view other) const { return same_name(name, other); }
  bool passes_for_prefix(std::string_view prefix) const {
    return same_name(name.substr(0, prefix.size()), prefix);
  }

  /// "name: value\r\n", for a field that belongs to a `Headers`.
  std::string_view line() const { return {name.data(), name.size() + value.size() + 4}; }
};

/// Fields in their order and spelling. Whoever adds one has checked its syntax.
/// The views that it gives out last until the next `add`, and must not be passed to it.
class Headers {
  /// Stands before each field's HTTP/1.1 line, which is ready to send. A removed line stays as a gap.
  struct Entry {
    uint32_t name_size;
    uint32_t value_size;
    bool sensitive;
    bool removed;

    size_t extent() const { return sizeof(Entry) + name_size + value_size + 4; }
  };

 public:
  class Iterator {
   public:
    Iterator(const uint8_t* at, const uint8_t* end) : at_(at), end_(end) { skip_gaps(); }

    Field operator*() const {
      const char* name = reinterpret_cast<const char*>(at_ + sizeof(Entry));
      const Entry entry = this->entry();
      return {{name, entry.name_size}, {name + entry.name_size + 2, entry.value_size}, entry.sensitive};
    }
    void operator++() {
      at_ += entry().extent();
      skip_gaps();
    }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }

   private:
    friend class Headers;

    Entry entry() const {
      Entry entry;
      std::memcpy(&entry, at_, sizeof entry);
      return entry;
    }
    void skip_gaps() {
      while (at_ != end_ && entry().removed) at_ += entry().extent();
    }

    const uint8_t* at_;
    const uint8_t* end_;
  };

  Headers() = default;
  Headers(const Headers& other) { storage_.append(other.storage_.bytes()); }
  Headers(Headers&&) noexcept = default;
  Headers& operator=(const Headers& other) { return *this = Headers(other); }
  Headers& operator=(Headers&&) noexcept = default;

  Iterator begin() const { return {storage_.bytes().data(), limit()}; }
  Iterator end() const { return {limit(), limit()}; }
  bool empty() const { return begin() == end(); }
  size_t held_bytes() const { return storage_.capacity(); }

  void add(const Field& field);
  void add(std::string_view name, std::string_view value) { add({name, value}); }

  /// Replaces every field that passes for that name with one.
  void set(std::string_view name, std::string_view value);

  /// Removes every field that passes for that name.
  void remove(std::string_view name);

  template <typename Predicate>
  void remove_if(Predicate matches) {
    for (Iterator field = begin(); field != end(); ++field) {
      if (matches(*field)) mark_removed(field);
    }
  }

  /// The first value of that name.
  std::optional<std::string_view> find(std::string_view name) const;

  /// Every value of that name, joined by `separator`.
  std::string join(std::string_view name, std::string_view separator = ", ") const;

 private:
  const uint8_t* limit() const { return storage_.bytes().data() + storage_.size(); }
  void mark_removed(const Iterator& field);

  Buffer storage_;  // From the thread's pool, so that a head allocates nothing.
};

}  // namespace twostep::http
