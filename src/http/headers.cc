#include "http/headers.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace twostep::http {

bool same_when_folded(std::string_view a, std::string_view b) {
  static constexpr auto kFolded = [] {
    std::array<char, 256> folded{};
    for (size_t i = 0; i < folded.size(); ++i) {
      const auto c = static_cast<char>(i);
      folded[i] = is_alphanumeric(c) ? to_lower(c) : '-';
    }
    return folded;
  }();
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](uint8_t x, uint8_t y) { return kFolded[x] == kFolded[y]; });
}

void Headers::add(const Field& field) {
  if (storage_.empty()) storage_.reserve(1024);  // Enough for a usual head and what the proxy adds to it.
  const Entry entry{static_cast<uint32_t>(field.name.size()), static_cast<uint32_t>(field.value.size()),
                    field.sensitive, false};
  uint8_t* start = storage_.reserve(entry.extent()).data();
  std::memcpy(start, &entry, sizeof entry);
  char* out = std::copy(field.name.begin(), field.name.end(), reinterpret_cast<char*>(start + sizeof entry));
  out = std::copy_n(": ", 2, out);
  out = std::copy(field.value.begin(), field.value.end(), out);
  std::copy_n("\r\n", 2, out);
  storage_.commit(entry.extent());
}

void Headers::mark_removed(const Iterator& field) {
  const MutableBytes bytes = storage_.bytes();
  bytes[field.at_ - bytes.data() + offsetof(Entry, removed)] = 1;
}

void Headers::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

void Headers::remove(std::string_view name) {
  remove_if([name](Field field) { return field.passes_for(name); });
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
