#include "config/template.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "config/reader.h"
#include "http/syntax.h"

namespace twostep::config {
namespace {

using VariableKind = Variable::Kind;

/// What nginx calls the variables.
constexpr std::pair<std::string_view, std::string_view> kNginxVariables[] = {
    {"remote_addr", "client_address"},
    {"remote_port", "client_port"},
    {"http_host", "host"},
    {"request_method", "method"},
    {"uri", "path"},
    {"args", "query"},
    {"query_string", "query"},
    {"request_uri", "target"},
    {"ssl_server_name", "server_name"},
    {"server_protocol", "protocol"},
    {"ssl_protocol", "tls_version"},
    {"ssl_cipher", "tls_suite"},
    {"ssl_client_s_dn", "client_subject"}};

std::optional<std::string> meant_variable(std::string_view name) {
  for (const auto& [theirs, ours] : kNginxVariables) {
    if (name == theirs) return std::string(ours);
  }
  if (name.starts_with("http_")) {
    std::string header(name.substr(5));
    std::ranges::replace(header, '_', '-');
    return "header." + header;
  }
  const auto close = nearest(name, Variable::kNames);
  return close ? std::optional(std::string(*close)) : std::nullopt;
}

/// Follows a URL template through its components, and says how each variable must be escaped there.
class UrlLayout {
 public:
  explicit UrlLayout(bool local) : place_(local ? Place::kPath : Place::kAuthority) {}

  void pass(std::string_view literal) {
    for (const char c : literal) {
      if (c == '/') place_ = std::max(place_, Place::kPath);
      if (c == '?') place_ = std::max(place_, Place::kQuery);
      if (c == '#') place_ = Place::kFragment;
      has_host_ |= place_ == Place::kAuthority;
      previous_ = c;
    }
  }

  /// `following` is the next part. Nothing if the client could choose the site there.
  std::optional<Template::Escape> escape(VariableKind kind, const Template::Part& following) {
    using enum Template::Escape;
    const std::string_view next = following.literal;
    const bool is_last = next.empty() && !following.variable;
    const char previous = std::exchange(previous_, '}');
    if (place_ <= Place::kPath && (kind == VariableKind::kPath || kind == VariableKind::kTarget)) {
      place_ = kind == VariableKind::kPath ? Place::kPath : Place::kQuery;
      return kPath;
    }
    if (place_ != Place::kAuthority) {
      const bool whole_query = place_ == Place::kQuery && kind == VariableKind::kQuery;
      if (!whole_query || (previous != '?' && previous != '&')) return kComponent;
      return is_last ? kLastParameters : kUrl;
    }
    // The site may be the one that the client asked for, or one below a domain that the template names.
    const bool starts_label = !std::exchange(has_host_, true) || previous == '.';
    if (kind == VariableKind::kHost && starts_label)
      return next.starts_with(':') || next.starts_with('.') ? kPortless : kUrl;
    if (kind == VariableKind::kServerName && starts_label) return kComponent;
    return next.size() > 1 && next.front() == '.' && is_alphanumeric(next[1]) ? std::optional(kComponent)
                                                                              : std::nullopt;
  }

  bool has_host() const { return has_host_; }

 private:
  enum class Place : uint8_t { kAuthority, kPath, kQuery, kFragment };

  Place place_;
  char previous_ = '\0';
  bool has_host_ = false;
};

}  // namespace

Result<Variable> Variable::parse(std::string_view name) {
  constexpr std::string_view kHeaderPrefix = "header.";
  if (name.starts_with(kHeaderPrefix)) {
    std::string header = to_lower(name.substr(kHeaderPrefix.size()));
    if (!http::is_token(header))
      return fail("{} names no header; write header.User-Agent or the like", quote(name));
    if (header == "host") return Variable{Kind::kHost};
    if (http::is_hop_by_hop({header}))
      return fail("{} frames the message or the connection, which twostep sees to itself; remove it",
                  quote(name));
    return Variable{Kind::kHeader, std::move(header)};
  }
  if (const auto known = std::ranges::find(kNames, name); known != kNames.end())
    return Variable{static_cast<Kind>(known - kNames.begin())};
  if (const auto meant = meant_variable(name))
    return fail("there is no variable {}; did you mean {}?", quote(name), *meant);
  return fail("there is no variable {}; write {}", quote(name), alternatives(kNames));
}

void Kept::add(const Variable& variable) {
  using enum VariableKind;
  target |=
      variable.kind == kHost || variable.kind == kPath || variable.kind == kQuery || variable.kind == kTarget;
  if (variable.kind == kHeader && std::ranges::count(fields, variable.header) == 0)
    fields.push_back(variable.header);
}

Result<Template> Template::parse_field(std::string_view text) {
  Template parsed{.source = std::string(text), .parts = {{}}};
  for (size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    parsed.parts.back().literal += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    if (text.starts_with('$')) {
      parsed.parts.back().literal += '$';
      text.remove_prefix(1);
      continue;
    }
    const size_t end = text.find('}');
    if (!text.starts_with('{') || end == std::string_view::npos) {
      const std::string_view word = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
      return fail("{} has a $ that starts no variable; write ${{{}}}, or $$ for the sign itself",
                  quote(parsed.source), meant_variable(word).value_or("name"));
    }
    Result<Variable> variable = Variable::parse(text.substr(1, end - 1));
    if (!variable) return tl::unexpected(variable.error());
    parsed.parts.back().variable = std::move(*variable);
    parsed.parts.emplace_back();
    text.remove_prefix(end + 1);
  }
  parsed.parts.back().literal += text;
  return parsed;
}

Result<Template> Template::parse_url(std::string_view text) {
  Result<Template> parsed = parse_field(text);
  if (!parsed) return parsed;
  parsed->is_url = true;
  const auto no_url = [&] {
    return fail("{} is not a URL; write https://example.com/path or /path, with any spaces percent-encoded",
                quote(text));
  };
  const size_t scheme = text.starts_with("https://") ? 8 : text.starts_with("http://") ? 7 : 0;
  const bool local = (text.starts_with('/') && !text.starts_with("//")) || text.starts_with("${path}") ||
                     text.starts_with("${target}");
  const auto plain = [](char c) { return c > ' ' && c <= '~' && c != '\\'; };
  if ((scheme == 0 && !local) || !std::ranges::all_of(text, plain)) return no_url();

  UrlLayout layout(local);
  std::vector<Part>& parts = parsed->parts;
  layout.pass(parsed->literal_start().substr(scheme));
  for (size_t i = 0; i + 1 < parts.size(); ++i) {
    const std::optional<Escape> escape = layout.escape(parts[i].variable->kind, parts[i + 1]);
    if (!escape) {
      return fail(
          "{} would let a client choose the site; put a slash before the variable, or a domain after it",
          quote(text));
    }
    parts[i].escape = *escape;
    layout.pass(parts[i + 1].literal);
  }
  if (!local && !layout.has_host()) return no_url();
  return parsed;
}

}  // namespace twostep::config
