#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http/headers.h"

namespace twostep::http {

/// Fields as nghttp2 and nghttp3 take them. Both copy them, and lower the case of names.
template <typename Entry, uint8_t kSensitiveFlag>
class FieldList {
 public:
  FieldList() { fields_.reserve(24); }

  void add(const Field& field) {
    const auto raw = [](std::string_view text) { return const_cast<uint8_t*>(as_bytes(text).data()); };
    const uint8_t flags = field.sensitive ? kSensitiveFlag : 0;
    fields_.push_back({raw(field.name), raw(field.value), field.name.size(), field.value.size(), flags});
    bytes_ += sizeof(Entry) + field.name.size() + field.value.size();
  }

  void add(std::string_view name, std::string_view value) { add(Field{name, value}); }

  void add(const Headers& headers) {
    for (const Field field : headers) add(field);
  }

  void add_length(std::optional<uint64_t> length) {
    if (!length) return;
    length_ = std::to_string(*length);
    add("content-length", length_);
  }

  const Entry* data() const { return fields_.data(); }
  size_t size() const { return fields_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  std::vector<Entry> fields_;
  std::string length_;
  size_t bytes_ = 0;
};

}  // namespace twostep::http
