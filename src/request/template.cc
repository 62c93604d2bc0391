#include "request/template.h"

#include "http/percent_encoding.h"
#include "http/syntax.h"
#include "request/context.h"
#include "request/variables.h"

namespace twostep::request {
namespace {

void append_escaped(std::string& text, std::string_view value, config::Template::Escape escape) {
  using enum config::Template::Escape;
  switch (escape) {
    case kField:
      return http::percent_encode(text, value,
                                  [](uint8_t c) { return c == '\t' || (c >= ' ' && c != 0x7f); });
    case kComponent: return http::percent_encode(text, value, http::is_unreserved);
    case kPortless: text += http::host_of(value); return;
    case kPath:
      if (!value.starts_with('/')) value = "/";  // The "*" of OPTIONS would become part of the host.
      break;
    case kLastParameters:
      if (value.empty()) text.pop_back();
      break;
    case kUrl: break;
  }
  // Browsers take a backslash for a slash.
  constexpr std::string_view kUnsafe = "\\#\"<>";
  http::percent_encode(text, value, [&](uint8_t c) {
    return c > ' ' && c < 0x7f && kUnsafe.find(static_cast<char>(c)) == std::string_view::npos;
  });
}

}  // namespace

std::string expand(const config::Template& pattern, const Context& context) {
  Variables variables(context.peer(), context.record, &context.request);
  std::string text;
  for (const auto& [literal, variable, escape] : pattern.parts) {
    text += literal;
    if (!variable) break;
    append_escaped(text, variables[*variable], escape);
  }
  if (!pattern.is_url) return std::string(http::trim_blanks(text));
  // Without a host, as from a hello with no name, browsers would take the path's first segment for one.
  if (text.starts_with("https:///") || text.starts_with("http:///")) text.erase(0, text.find('/'));
  // "//name" would be another site.
  if (text.starts_with("//")) text.erase(0, std::min(text.find_first_not_of('/'), text.size()) - 1);
  return text;
}

}  // namespace twostep::request
