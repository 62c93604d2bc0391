#include "http/refusal.h"

#include <algorithm>

namespace twostep::http {

Excerpt::Excerpt(std::string_view line)
    : size_(static_cast<uint8_t>(line.copy(bytes_.data(), bytes_.size()))) {
  if (line.size() > size_) std::fill_n(bytes_.rbegin(), 3, '.');
}

Excerpt::Excerpt(const Field& field) : Excerpt(std::string(field.name).append(": ").append(field.value)) {}

std::string Refusal::describe() const {
  std::string text(why);
  if (!line.text().empty()) text.append(": ").append(line.text());
  return text;
}

tl::unexpected<Refusal> refuse_line(std::string_view why, std::string_view line, uint16_t status) {
  return tl::unexpected(Refusal{.status = status, .why = why, .line = Excerpt(line)});
}

tl::unexpected<Refusal> refuse_field(std::string_view why, const Field& field, uint16_t status) {
  return tl::unexpected(Refusal{.status = status, .why = why, .line = Excerpt(field)});
}

}  // namespace twostep::http
