#include "upstream/affinity_cookie.h"

#include <charconv>

#include <fmt/core.h>

#include "base/text.h"
#include "http/cache_control.h"
#include "http/syntax.h"

namespace twostep::upstream {
namespace {

// Entries are joined by dots. Each is a version digit, and in hexadecimal a label for the upstream's name,
// the key's hash and its proof.
constexpr size_t kLabelSize = 1 + 6;
constexpr size_t kWordSize = 16;
constexpr size_t kEntrySize = kLabelSize + 2 * kWordSize;
constexpr size_t kMostEntries = 16;

std::string entry_label(const config::Upstream& upstream) {
  return fmt::format("1{:06x}", ClientKey::of(upstream.name).hash >> 40);
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// RFC 6265 §4.2.1. The value of the first cookie of that name; empty if there is none.
std::string_view cookie_value(const http::Headers& request, std::string_view name) {
  for (const http::Field field : request) {
    if (!equals_ignoring_case(field.name, "cookie")) continue;
    for (std::string_view pairs = field.value; !pairs.empty();) {
      std::string_view pair = take_until(pairs, ';');
      if (http::trim_blanks(take_until(pair, '=')) == name) return http::trim_blanks(pair);
    }
  }
  return {};
}

bool is_entry(std::string_view text) {
  return text.size() == kEntrySize && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

uint64_t word_at(std::string_view entry, size_t offset) {
  uint64_t word = 0;
  std::from_chars(entry.data() + offset, entry.data() + offset + kWordSize, word, 16);
  return word;
}

}  // namespace

std::optional<ClientKey> read_affinity_cookie(const config::Upstream& upstream,
                                              const http::Headers& request) {
  const std::string label = entry_label(upstream);
  for (std::string_view entries = cookie_value(request, upstream.affinity->name); !entries.empty();) {
    if (const std::string_view entry = take_until(entries, '.'); entry.starts_with(label) && is_entry(entry))
      return ClientKey{word_at(entry, kLabelSize), word_at(entry, kLabelSize + kWordSize), true};
  }
  return std::nullopt;
}

void set_affinity_cookie(const config::Upstream& upstream, const ClientKey& key, const http::Headers& request,
                         http::Headers& response) {
  const std::string& name = upstream.affinity->name;
  const std::string label = entry_label(upstream);
  std::string cookie = fmt::format("{}={}{:016x}{:016x}", name, label, key.hash, key.proof);
  std::string_view entries = cookie_value(request, name);
  for (size_t count = 1; count < kMostEntries && !entries.empty(); ++count) {
    if (const std::string_view entry = take_until(entries, '.'); !entry.starts_with(label) && is_entry(entry))
      cookie.append(".").append(entry);
  }
  // The cookie grants nothing. If a browser held it back when a login service posts to the site, the client
  // would be moved in the middle of its login.
  response.add("Set-Cookie", cookie + "; Path=/; Secure; HttpOnly; SameSite=None");
  http::make_private(response);  // A shared cache would send all its clients to one server.
}

}  // namespace twostep::upstream
