#include "config/affinity.h"

#include "base/file.h"
#include "base/text.h"
#include "config/sections/sections.h"
#include "http/syntax.h"

namespace twostep::config {
namespace {

constexpr size_t kShortestSecret = 16;
constexpr size_t kLargestSecretFile = 4096;

Result<std::string> parse_cookie_name(std::string_view text) {
  if (http::is_token(text) && text.size() <= 255) return std::string(text);
  return fail("{} is not a cookie's name; use letters, digits, hyphens and underscores", quote(text));
}

/// A byte order mark and the line's end are left out, since editors across a fleet differ in them.
Result<std::string> load_affinity_secret(const std::string& path) {
  return read_file(path, kLargestSecretFile).and_then([&](std::string_view text) -> Result<std::string> {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    text = trim(text);
    if (text.size() >= kShortestSecret) return std::string(text);
    return fail("{} holds under {} bytes; fill it with openssl rand -hex 32", path, kShortestSecret);
  });
}

}  // namespace

std::optional<Affinity> read_affinity(const Value& value) {
  constexpr std::string_view kForms = "write address, {cookie: NAME} or {header: NAME}";
  if (!value || value.is_off()) return std::nullopt;
  Affinity affinity;
  if (!value.is(YamlNode::Kind::kMap)) {
    if (const auto word = value.text(); word && !equals_ignoring_case(*word, "address"))
      value.error("affinity: unknown value {}; {}", quote(*word), kForms);
    return affinity;
  }
  Section section(value);
  const Value cookie = section["cookie"];
  if (cookie) {
    section.refuse({"header"}, "beside cookie");
  } else {
    section.refuse({"secret_file"}, "without cookie");
  }
  const Value header = section["header"];
  if (!cookie && !header) value.error("affinity has nothing to go by; {}", kForms);
  affinity.by = cookie ? Affinity::By::kCookie : Affinity::By::kHeader;
  cookie.read(affinity.name, parse_cookie_name);
  header.read(affinity.name, parse_field_name);
  if (const Value file = section["secret_file"]; file.read_file_path(affinity.secret_path))
    affinity.secret = file.take(load_affinity_secret(affinity.secret_path)).value_or("");
  return affinity;
}

void warn_of_affinity_in_tcp_mode(const Value& listeners, const Config& config) {
  const std::vector<Value> entries = listeners.items();
  for (size_t i = 0; i < config.listeners.size(); ++i) {
    const Listener& listener = config.listeners[i];
    const auto check = [&](std::optional<size_t> index) {
      if (listener.mode != Mode::kTcp || !index) return;
      const Upstream& upstream = config.upstreams[*index];
      if (!upstream.affinity || upstream.affinity->by == Affinity::By::kAddress) return;
      entries[i].warn(
          "tcp mode sees no cookie or header, so {} has no affinity here; write affinity: address",
          upstream.name);
    };
    check(listener.upstream);
    for (const Route& route : listener.routes) check(route.upstream);
  }
}

}  // namespace twostep::config
