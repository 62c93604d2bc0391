#include "http/http1_fields.h"

#include "http/syntax.h"

namespace twostep::http {
namespace {

constexpr std::string_view kMalformedLine = "a header line is malformed";

/// The name is empty if the line has no colon.
Field split_field(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return {};
  return {line.substr(0, colon), trim_blanks(line.substr(colon + 1))};
}

bool starts_with_blank(std::string_view text) { return !text.empty() && is_blank(text.front()); }

void add_sorted(const Field& field, Fields& fields) {
  (is_hop_by_hop(field) ? fields.hop_by_hop : fields.end_to_end).add(field);
}

/// Adds the clean form of a backend's `line`, and of the folded lines that it takes off `rest` (§5.1, §5.2).
Parsed<void> add_repaired(std::string_view line, std::string_view& rest, Fields& fields) {
  const Field field = split_field(line);
  const std::string_view name = trim_blanks(field.name);
  auto value = repair_value(field.value);
  if (starts_with_blank(line) || !is_token(name) || !value) return refuse_line(kMalformedLine, line);
  if (is_framing(name)) return refuse_line("a framing header is folded or malformed", line);

  while (starts_with_blank(rest)) {
    const std::string_view folded = take_line(rest, Sender::kBackend);
    const auto more = repair_value(folded);
    // An indented framing field may have been meant as one.
    if (!more || is_framing(trim_blanks(split_field(folded).name)))
      return refuse_line(kMalformedLine, folded);
    if (!value->empty() && !more->empty()) *value += ' ';
    *value += *more;
  }
  add_sorted({name, *value}, fields);
  return {};
}

}  // namespace

std::string_view take_line(std::string_view& text, Sender sender) {
  std::string_view line = text.substr(0, text.find('\n') + 1);
  text.remove_prefix(line.size());
  if (line.ends_with("\r\n")) {
    line.remove_suffix(2);
  } else if (sender == Sender::kBackend && !line.empty()) {
    line.remove_suffix(1);
  }
  return line;
}

Parsed<void> read_fields(std::string_view text, Sender sender, const Limits& limits, Fields& fields) {
  for (size_t count = 0;; ++count) {
    const std::string_view line = take_line(text, sender);
    if (line.empty()) return {};
    if (count == limits.header_count) return tl::unexpected(kTooManyFields);
    const Field field = split_field(line);
    if (is_token(field.name) && is_field_value(field.value) && !starts_with_blank(text)) {
      add_sorted(field, fields);
    } else if (sender == Sender::kClient) {
      return refuse(kMalformedLine);
    } else if (auto added = add_repaired(line, text, fields); !added) {
      return added;
    }
  }
}

}  // namespace twostep::http
