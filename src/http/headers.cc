#include "http/headers.h"

#include <algorithm>

namespace twostep::http {

void Headers::add(std::string_view name, std::string_view value) {
  if (text_.empty()) {
    // Enough for a usual head and what the proxy adds to it.
    text_.reserve(1000);
    entries_.reserve(32);
  }
  const size_t offset = text_.size();
  entries_.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(name.size()),
                      static_cast<uint32_t>(value.size())});
  text_.resize(offset + name.size() + value.size() + 4);
  char* out = std::copy(name.begin(), name.end(), text_.data() + offset);
  out = std::copy_n(": ", 2, out);
  out = std::copy(value.begin(), value.end(), out);
  std::copy_n("\r\n", 2, out);
}

void Headers::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

void Headers::remove(std::string_view name) {
  remove_if([name](Field field) { return field.is(name); });
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
  for (const Field field : *this) {
    if (field.is(name)) return field.value;
  }
  return std::nullopt;
}

std::string Headers::join(std::string_view name, std::string_view separator) const {
  std::string joined;
  for (const Field field : *this) {
    if (!field.is(name) || field.value.empty()) continue;
    if (!joined.empty()) joined += separator;
    joined += field.value;
  }
  return joined;
}

}  // namespace twostep::http
