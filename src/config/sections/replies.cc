#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "config/scalars.h"
#include "config/sections/sections.h"
#include "config/yaml/syntax.h"

namespace twostep::config {
namespace {

constexpr size_t kLargestPage = 16 << 20;

constexpr std::pair<std::string_view, std::string_view> kTypesByExtension[] = {
    {"css", "text/css"},          {"gif", "image/gif"},
    {"htm", "text/html"},         {"html", "text/html"},
    {"ico", "image/x-icon"},      {"jpeg", "image/jpeg"},
    {"jpg", "image/jpeg"},        {"js", "text/javascript"},
    {"json", "application/json"}, {"pdf", "application/pdf"},
    {"png", "image/png"},         {"svg", "image/svg+xml"},
    {"txt", "text/plain"},        {"webp", "image/webp"},
    {"xml", "application/xml"},   {"webmanifest", "application/manifest+json"}};

std::string content_type_of(std::string_view path, std::string_view bytes) {
  const std::string extension = to_lower(path.substr(path.rfind('.') + 1));
  const auto* known =
      std::ranges::find(kTypesByExtension, extension, [](const auto& entry) { return entry.first; });
  const bool is_text = bytes.find('\0') == std::string_view::npos && is_utf8(bytes);
  std::string type = is_text ? "text/plain" : "application/octet-stream";
  if (known != std::end(kTypesByExtension)) type = known->second;
  // A page in another encoding names it itself, and a charset here would overrule that.
  return type.starts_with("text/") && is_text ? type + "; charset=utf-8" : type;
}

std::optional<Page> read_page_file(const Value& value) {
  std::string path;
  if (!value.read_file_path(path)) return std::nullopt;
  StringMap<Page>& pages = value.reading().pages;
  if (!pages.contains(path)) {
    auto bytes = value.take(read_file(path, kLargestPage));
    if (!bytes) return std::nullopt;
    std::string type = content_type_of(path, *bytes);
    pages[path] = {std::make_shared<std::string>(std::move(*bytes)), std::move(type), path};
  }
  return pages[path];
}

std::optional<Page> read_page_text(const Value& value) {
  if (value.is(YamlNode::Kind::kMap) || value.is(YamlNode::Kind::kList)) {
    value.error("body is text; put it in single quotes, as in body: '{{\"ok\": true}}'");
    return std::nullopt;
  }
  if (!value.is(YamlNode::Kind::kScalar)) return std::nullopt;
  const YamlNode& node = *value.node();
  const std::string& text = node.untrimmed.empty() ? node.text : node.untrimmed;
  if (text.empty()) return std::nullopt;
  return Page{.bytes = std::make_shared<std::string>(text), .content_type = "text/plain; charset=utf-8"};
}

Result<std::string> parse_redirect(std::string_view text) {
  const auto has_host_after = [&](std::string_view scheme) {
    return text.starts_with(scheme) && text.size() > scheme.size() &&
           text.find_first_of("/?#", scheme.size()) != scheme.size();
  };
  const bool local = text.starts_with('/') && !text.starts_with("//");
  if ((local || has_host_after("https://") || has_host_after("http://")) &&
      std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; })) {
    return std::string(text);
  }
  return fail("{} is not a URL; write https://example.com or /path, with any spaces percent-encoded",
              quote(text));
}

Result<uint16_t> parse_redirect_status(std::string_view text) {
  const uint16_t status = parse_number<uint16_t>(text).value_or(0);
  if (status == 301 || status == 302 || status == 307 || status == 308) return status;
  return fail("{} is not a redirect's status; write 301, 302, 307 or 308", quote(text));
}

}  // namespace

void read_redirect(const Value& value, Route& route) {
  if (!value.is(YamlNode::Kind::kMap)) {
    value.read(route.redirect, parse_redirect);
    return;
  }
  Section section(value);
  TemplatedRedirect redirect;
  section["status"].read(redirect.status, parse_redirect_status);
  const Value to = section.require("to", "\"https://example.com${target}\"");
  auto pattern = read_url_template(to, route);
  if (!pattern) return;
  if (pattern->is_literal() && ends_at_host(pattern->source)) {
    to.warn("this drops the request's path and query; add ${{target}} to keep them, or / if that is meant");
  }
  redirect.to = std::move(*pattern);
  route.templated_redirect = std::move(redirect);
}

FixedResponse read_fixed_response(const Value& value) {
  FixedResponse response;
  Section section(value);
  section["status"].read(response.status, Count{200, 599});
  // RFC 9110 §15.3.5, §15.3.6 and §15.4.5
  if (response.status == 204 || response.status == 205 || response.status == 304)
    section.refuse({"body", "file"}, fmt::format("with status {}", response.status));
  if (const Value file = section["file"]) {
    section.refuse({"body"}, "beside file");
    response.page = read_page_file(file);
  } else {
    response.page = read_page_text(section["body"]);
  }
  response.headers = read_response_fields(section["headers"]);
  return response;
}

ErrorPages read_error_pages(const Value& value) {
  ErrorPages pages;
  if (value.is_off()) return pages;
  for (const Value& entry : value.entries()) {
    const auto status = Count{400, 599}(entry.key());
    if (!status) {
      entry.error(
          "{} is not an error's status; give each one from 400 to 599 its own key, as in 502: down.html",
          quote(entry.key()));
    } else if (auto page = read_page_file(entry)) {
      pages.emplace(*status, std::move(*page));
    }
  }
  return pages;
}

}  // namespace twostep::config
