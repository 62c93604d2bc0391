#include "request/redaction.h"

#include <algorithm>

#include "request/routing/path.h"

namespace twostep::request {
namespace {

constexpr std::string_view kRedacted = "REDACTED";

/// A name counts in any case and encoding, as "name[]", and inside another's value, where it belongs to a URL
/// that is being passed along: "next=%2F%3Ftoken%3D1".
bool names_secret(std::string_view parameter, const config::Redaction& redaction) {
  std::string plain(parameter);
  for (int layer = 0; layer < 3 && decode_leniently(plain); ++layer) continue;
  for (std::string_view rest = plain;; rest.remove_prefix(1)) {
    const auto starts_rest = [rest](std::string_view name) {
      return starts_with_ignoring_case(rest, name) && rest.substr(name.size(), 1).find_first_of("=[") == 0;
    };
    if (std::ranges::any_of(redaction.parameters, starts_rest)) return true;
    rest.remove_prefix(std::min(rest.find_first_of("?&;#"), rest.size()));
    if (rest.empty()) return false;
  }
}

}  // namespace

std::string redact_query(std::string_view query, const config::Redaction& redaction) {
  if (redaction.all) return std::string(query.empty() ? "" : kRedacted);
  std::string redacted;
  for (;;) {
    const std::string_view parameter = query.substr(0, query.find('&'));
    if (names_secret(parameter, redaction)) {
      redacted.append(parameter.substr(0, parameter.find('=') + 1)).append(kRedacted);
    } else {
      redacted += parameter;
    }
    if (parameter.size() == query.size()) return redacted;
    redacted += '&';
    query.remove_prefix(parameter.size() + 1);
  }
}

std::string redact_url(std::string_view url, const config::Redaction& redaction) {
  const size_t mark = url.find_first_of("?#");
  if (mark == std::string_view::npos) return std::string(url);
  return std::string(url.substr(0, mark + 1)) + redact_query(url.substr(mark + 1), redaction);
}

}  // namespace twostep::request
