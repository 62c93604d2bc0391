#include <algorithm>

#include "base/text.h"
#include "config/addresses.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

/// Requests are matched decoded and in normal form, so a path in any other could never match.
Result<std::string> parse_route_path(std::string_view text) {
  if (!text.starts_with('/'))
    return fail("{} does not start with a slash; write a path such as /api", quote(text));
  if (text.ends_with('*'))
    return fail("{} is a pattern; leave out the star, since a path_prefix covers all below it", quote(text));
  if (text.find_first_of("?#;%\\\t\r\n") != std::string_view::npos) {
    return fail("{} is not a plain path; write it decoded, without ?, #, ;, % or \\", quote(text));
  }
  const std::string closed = std::string(text) + (text.ends_with('/') ? "" : "/");
  for (const std::string_view fault : {"//", "/./", "/../"}) {
    if (closed.find(fault) != std::string::npos)
      return fail("{} holds {}; write the path in its shortest form", quote(text), fault);
  }
  return std::string(text);
}

Result<std::string> parse_path_prefix(std::string_view text) {
  return parse_route_path(text).map([](std::string path) {
    if (path.ends_with('/')) path.pop_back();
    return path;
  });
}

Result<std::string> parse_method(std::string_view text) {
  std::string method(text);
  for (char& c : method) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  if (method == "*" || method == "ANY" || method == "ALL")
    return fail("{} is not a method; for every method, remove this key", quote(text));
  if (!std::ranges::all_of(method, [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; }))
    return fail("{} is not a method; write a list such as [GET, POST]", quote(text));
  return method;
}

/// Sets `out` to what `parse` makes of `items`, each once. False if there is none, or a faulty one.
template <typename Parse>
bool read_distinct(const std::vector<Value>& items, Parse parse, std::vector<std::string>& out) {
  const auto all = Value::read_each<std::string>(items, parse);
  for (const std::string& one : all) {
    if (std::ranges::count(out, one) == 0) out.push_back(one);
  }
  return !all.empty() && all.size() == items.size();
}

}  // namespace

bool read_route_match(Section& section, Mode mode, Route& route) {
  bool good = true;
  if (const Value host = section["host"]) {
    const auto hosts = host.is(YamlNode::Kind::kList)
                           ? host.some_items("list names, or remove the key for any host")
                           : std::vector{host};
    good = read_distinct(hosts, parse_host_pattern, route.hosts);
  }
  if (mode != Mode::kHttp) return good;

  if (const Value path = section["path"]) {
    good &= path.read(route.path, parse_route_path);
    section.refuse({"path_prefix"}, "beside path");
  }
  if (const Value prefix = section["path_prefix"]) good &= prefix.read(route.path_prefix, parse_path_prefix);
  if (const Value methods = section["methods"])
    good &= read_distinct(methods.words("list some, or remove the key for every method"), parse_method,
                          route.methods);
  return good;
}

}  // namespace twostep::config
