#include <algorithm>

#include "base/text.h"
#include "config/scalars.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

void read_access_log(const Value& value, std::string& destination) {
  if (value.is_off()) return;
  if (value.is_on()) return value.error("access needs a destination; write stdout, a path or off");
  const std::string word = to_lower(value.text().value_or(""));
  if (word == "stdout" || word == "stderr") {
    destination = word;
  } else {
    value.read_output_path(destination);
  }
}

Result<AccessField> parse_access_field(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kShortNames[] = {
      {"user_agent", "header.user-agent"}, {"referer", "header.referer"}, {"fingerprint", "tls_fingerprint"}};
  const std::string name(text);
  if (text == "resumed") return AccessField{name, AccessField::Source::kResumed};
  if (text == "reason") return AccessField{name, AccessField::Source::kReason};
  for (const auto& [short_name, variable] : kShortNames) {
    if (text == short_name) text = variable;
  }
  return Variable::parse(text)
      .map([&](const Variable& variable) { return AccessField{.name = name, .variable = variable}; })
      .map_error([](const std::string& error) {
        return error + " (user_agent, referer, fingerprint, resumed and reason are fields too)";
      });
}

void read_access_fields(const Value& value, Logging& log) {
  for (AccessField& field : Value::read_each<AccessField>(value.words_if_any(), parse_access_field)) {
    if (std::ranges::count(log.access_fields, field.name, &AccessField::name) > 0) continue;
    if (field.source == AccessField::Source::kVariable) log.kept.add(field.variable);
    log.access_fields.push_back(std::move(field));
  }
  if (log.access.empty() && !log.access_fields.empty())
    value.warn("there is no access log for these fields; add access: stdout, or a path");
}

Redaction read_redaction(const Value& value) {
  Redaction redaction{.all = value.is_on()};
  if (redaction.all) return redaction;
  for (const Value& word : value.words_if_any()) {
    const std::string_view name = word.text().value_or("");
    if (name == "all") return {.all = true};
    redaction.parameters.emplace_back(name);
  }
  return redaction;
}

}  // namespace

Logging read_log(const Value& value) {
  Logging log;
  Section section(value);
  section["level"].choose(log.level, kLevelNames);
  section["format"].choose(log.format, kFormatNames);
  read_access_log(section["access"], log.access);
  read_access_fields(section["access_fields"], log);
  log.redact_query = read_redaction(section["redact_query"]);
  return log;
}

}  // namespace twostep::config
