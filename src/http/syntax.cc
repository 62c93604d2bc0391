#include "http/syntax.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace twostep::http {
namespace {

class CharacterSet {
 public:
  constexpr explicit CharacterSet(std::string_view members) {
    for (const char c : members) {
      members_[static_cast<uint8_t>(c)] = true;
      members_[static_cast<uint8_t>(to_lower(c))] = true;
    }
  }

  bool spells(std::string_view text) const {
    return std::all_of(text.begin(), text.end(),
                       [this](char c) { return members_[static_cast<uint8_t>(c)]; });
  }

 private:
  std::array<bool, 256> members_{};
};

constexpr CharacterSet kToken("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~");
constexpr CharacterSet kHostName("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~");
constexpr CharacterSet kIpv6("ABCDEF0123456789:.");
constexpr CharacterSet kDigits("0123456789");

constexpr auto is_control = [](uint8_t c) { return (c < ' ' && c != '\t') || c == 0x7f; };

/// Whether any of the first eight bytes is a control character. Subtracting from each byte sets a top bit
/// that was clear only if some byte was smaller.
bool next_word_has_control(std::string_view text) {
  constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
  uint64_t word = 0;
  std::memcpy(&word, text.data(), sizeof word);
  const uint64_t below_space = word - ' ' * kEachByte;
  const uint64_t deletes = (word ^ (0x7f * kEachByte)) - kEachByte;
  return ((below_space | deletes) & ~word & (0x80 * kEachByte)) != 0;
}

}  // namespace

bool is_token(std::string_view text) { return !text.empty() && kToken.spells(text); }

bool is_field_value(std::string_view text) {
  while (text.size() >= sizeof(uint64_t) && !next_word_has_control(text))
    text.remove_prefix(sizeof(uint64_t));
  return std::none_of(text.begin(), text.end(), is_control);
}

std::optional<std::string> repair_value(std::string_view text) {
  if (std::ranges::any_of(text, [](char c) { return c == '\0' || c == '\r' || c == '\n'; }))
    return std::nullopt;
  std::string value(text);
  std::ranges::replace_if(value, is_control, ' ');
  return std::string(trim_blanks(value));
}

bool is_target(std::string_view method, std::string_view text) {
  if (text == "*") return method == "OPTIONS";
  return text.starts_with('/') &&
         std::none_of(text.begin(), text.end(), [](uint8_t c) { return c <= ' ' || c == 0x7f || c == '#'; });
}

std::string_view host_of(std::string_view authority) {
  const size_t after_brackets = authority.starts_with('[') ? authority.find(']') : 0;
  return authority.substr(0, authority.find(':', after_brackets));
}

bool is_authority(std::string_view text) {
  const std::string_view host = host_of(text);
  if (!kDigits.spells(text.substr(std::min(host.size() + 1, text.size())))) return false;
  if (host.starts_with('[')) {
    return host.size() > 2 && host.ends_with(']') && kIpv6.spells(host.substr(1, host.size() - 2));
  }
  // A name with an empty label would be one name to the router and another to a forgiving backend.
  return !host.empty() && kHostName.spells(host) && !host.starts_with('.') &&
         host.find("..") == std::string_view::npos;
}

std::optional<uint64_t> parse_length(std::string_view text) {
  const auto length = parse_number<uint64_t>(text);
  return length <= uint64_t{INT64_MAX} ? length : std::nullopt;
}

std::string_view trim_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view take_element(std::string_view& list) {
  const std::string_view element = list.substr(0, list.find(','));
  list.remove_prefix(std::min(element.size() + 1, list.size()));
  return trim_blanks(element);
}

bool list_contains(std::string_view list, std::string_view element) {
  while (!list.empty()) {
    if (equals_ignoring_case(take_element(list), element)) return true;
  }
  return false;
}

bool is_message_stream(std::string_view content_type) {
  return starts_with_ignoring_case(content_type, "text/event-stream") ||
         starts_with_ignoring_case(content_type, "application/grpc");
}

bool is_framing(std::string_view name) {
  return equals_ignoring_case(name, "content-length") || equals_ignoring_case(name, "transfer-encoding");
}

bool is_hop_by_hop(Field field) {
  return field.passes_for("connection") || field.passes_for("content-length") || field.passes_for("host") ||
         field.passes_for("http2-settings") || field.passes_for("keep-alive") ||
         field.passes_for("proxy-authenticate") || field.passes_for("proxy-authorization") ||
         field.passes_for("proxy-connection") || field.passes_for("te") ||
         field.passes_for("transfer-encoding") || field.passes_for("upgrade");
}

}  // namespace twostep::http
