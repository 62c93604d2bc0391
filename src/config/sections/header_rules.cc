#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "config/addresses.h"
#include "config/effective.h"
#include "config/sections/sections.h"
#include "http/syntax.h"

namespace twostep::config {
namespace {

/// These frame a message or belong to one connection (RFC 9110 §7.6.1), so each hop writes its own.
constexpr std::string_view kReservedFields[] = {"connection", "content-length",    "http2-settings",
                                                "keep-alive", "proxy-connection",  "te",
                                                "trailer",    "transfer-encoding", "upgrade"};

Result<std::string> parse_removed_name(std::string_view text) {
  if (equals_ignoring_case(text, "host"))
    return fail("Host cannot be removed; set it on the request instead");
  if (text.ends_with('*')) return fail("{} is a pattern; list each header by name", quote(text));
  return parse_field_name(text);
}

/// RFC 9110 §5.5. Other control characters never get this far.
Result<std::string> parse_field_value(std::string_view text) {
  if (text.find_first_of("\r\n") == std::string_view::npos) return std::string(text);
  return fail("a header's value cannot hold a line break; write it on one line, or fold it with >-");
}

std::optional<Template> read_template(const Value& value, Result<Template> (*parse)(std::string_view),
                                      Kept& kept) {
  std::optional<Template> parsed;
  if (!value.read(parsed, parse)) return std::nullopt;
  for (const Template::Part& part : parsed->parts) {
    if (part.variable) kept.add(*part.variable);
  }
  return parsed;
}

Result<Template> parse_field_template(std::string_view text) {
  return parse_field_value(text).and_then(Template::parse_field);
}

std::string read_field_value(const Value& entry, std::string_view move = "from set to template") {
  std::string value;
  if (equals_ignoring_case(entry.key(), "host")) {
    entry.read(value, parse_host_field);
  } else if (!entry.is_empty_string()) {
    entry.read(value, parse_field_value);
  }
  if (value.starts_with('$') || value.find("${") != std::string::npos)
    entry.warn("{} is sent as it stands; for variables, move it {}", quote(value), move);
  return value;
}

/// `names` holds those that are set already, in lower case.
bool is_settable(const Value& entry, Direction direction, std::unordered_set<std::string>& names) {
  const auto name = parse_field_name(entry.key());
  if (!name) {
    entry.error("{}", name.error());
  } else if (!names.insert(to_lower(*name)).second) {
    entry.error("{} is set twice, since case does not count in header names; keep one", *name);
  } else if (direction == Direction::kResponse && equals_ignoring_case(*name, "host")) {
    entry.error("a response has no Host; move this to request_headers");
  } else {
    if (entry.is(YamlNode::Kind::kScalar) && !entry.is_empty_string() && entry.text() == kHiddenValue)
      entry.warn("twostep check hid this value; write the real one");
    return true;
  }
  return false;
}

}  // namespace

Result<std::string> parse_field_name(std::string_view text) {
  if (!http::is_token(text))
    return fail("{} is not a header name; use letters, digits and hyphens", quote(text));
  if (std::ranges::count(kReservedFields, to_lower(text)) > 0) {
    return fail("{} frames the message or the connection, so twostep writes it itself; remove this rule",
                text);
  }
  return std::string(text);
}

std::optional<Template> read_url_template(const Value& value, Route& route) {
  return read_template(value, Template::parse_url, route.kept);
}

std::vector<std::pair<std::string, std::string>> read_response_fields(const Value& value) {
  std::vector<std::pair<std::string, std::string>> fields;
  std::unordered_set<std::string> names;
  for (const Value& entry : value.entries()) {
    if (is_settable(entry, Direction::kResponse, names))
      fields.emplace_back(entry.key(), read_field_value(entry, "to response_headers.template"));
  }
  return fields;
}

HeaderRules read_header_rules(const Value& value, Direction direction, Kept& kept) {
  HeaderRules rules;
  if (value.is_off()) return rules;
  Section section(value);
  std::unordered_set<std::string> names;
  for (const Value& entry : section["set"].entries()) {
    if (is_settable(entry, direction, names)) rules.set.emplace_back(entry.key(), read_field_value(entry));
  }
  for (const Value& entry : section["template"].entries()) {
    if (!is_settable(entry, direction, names)) continue;
    const bool redirects = direction == Direction::kResponse && equals_ignoring_case(entry.key(), "location");
    if (auto parsed = read_template(entry, redirects ? Template::parse_url : parse_field_template, kept))
      rules.templated.emplace_back(entry.key(), std::move(*parsed));
  }
  rules.remove = Value::read_each<std::string>(section["remove"].items(), parse_removed_name);
  return rules;
}

}  // namespace twostep::config
