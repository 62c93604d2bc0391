#include "request/steps/header_rules.h"

#include <algorithm>

#include "http/syntax.h"
#include "request/context.h"
#include "request/routing/path.h"
#include "request/steps/forwarding.h"
#include "request/template.h"

namespace twostep::request {
namespace {

/// Whether the rules remove or set a name that `matches` accepts.
template <typename Predicate>
bool mentions(const config::HeaderRules& rules, Predicate matches) {
  const auto is_set = [&](const auto& rule) { return matches(rule.first); };
  return std::ranges::any_of(rules.remove, matches) || std::ranges::any_of(rules.set, is_set) ||
         std::ranges::any_of(rules.templated, is_set);
}

bool is_ruled_out(const config::HeaderRules& rules, http::Field field) {
  return mentions(rules, [field](std::string_view name) { return field.passes_for(name); });
}

void drop_mentioned(const config::HeaderRules& rules, http::Headers& fields) {
  fields.remove_if([&](http::Field field) { return is_ruled_out(rules, field); });
}

void add_set_fields(const config::HeaderRules& rules, const Context& context, http::Headers& headers) {
  for (const auto& [name, value] : rules.set) headers.add(name, value);
  for (const auto& [name, pattern] : rules.templated) {
    if (const std::string value = expand(pattern, context); !value.empty()) headers.add(name, value);
  }
}

Verdict apply_to_request(const config::HeaderRules& rules, Context& context) {
  http::Request& request = context.request;
  request.headers.remove_if([&](http::Field field) {
    // A rule against a forgery such as X_Forwarded_For must not take the real field with it.
    if (is_generated(field.name))
      return mentions(rules, [field](std::string_view name) { return field.is(name); });
    return is_ruled_out(rules, field);
  });
  add_set_fields(rules, context, request.headers);
  if (const auto host = request.headers.find("host")) {
    if (!rules.templated.empty() && !http::is_authority(*host))
      return Reply::error(400, "the request names no valid host");
    request.authority = *host;
    request.headers.remove("host");
  }
  return Continue{};
}

/// Null if no rule in that list sets `name`.
template <typename T>
const T* value_set_for(const std::vector<std::pair<std::string, T>>& rules, std::string_view name) {
  const auto found =
      std::ranges::find_if(rules, [name](const auto& rule) { return http::same_name(rule.first, name); });
  return found != rules.end() ? &found->second : nullptr;
}

bool sets(const config::HeaderRules& rules, std::string_view name) {
  return value_set_for(rules.set, name) != nullptr || value_set_for(rules.templated, name) != nullptr;
}

/// Whether whoever gets through `taken`, which strips a prefix, would also get through `site`.
bool admits_no_more(const config::Route& taken, const config::Route& site) {
  if (!taken.allow.empty() && !site.allow.empty()) return false;
  return !site.auth || !taken.states_auth() || (taken.auth && taken.auth->asks_same_as(*site.auth));
}

class HeaderFilter final : public ResponseFilter {
 public:
  HeaderFilter(const config::HeaderRules& rules, const Context& context, http::ResponseSink& next)
      : ResponseFilter(next), rules_(rules), context_(context) {}

  void write_head(http::Response& response) override {
    drop_mentioned(rules_, response.headers);
    if (!response.is_interim()) add_set_fields(rules_, context_, response.headers);
    next().write_head(response);
  }

  void write_end(http::Headers& trailers) override {
    drop_mentioned(rules_, trailers);
    next().write_end(trailers);
  }

 private:
  const config::HeaderRules& rules_;
  const Context& context_;
};

}  // namespace

Verdict RequestHeaderRules::on_request(Context& context, Continuation&) const {
  return apply_to_request(route_.request_headers, context);
}

Verdict RequestHeaderRules::on_rival_request(Context& context, Rival::Kind kind, Continuation&) const {
  const config::Route& taken = *context.route;
  config::HeaderRules rules;
  for (const std::string& name : route_.request_headers.remove) {
    if (!sets(taken.request_headers, name)) rules.remove.push_back(name);
  }
  // A value may be a privilege, and goes only where every client could have had it from this route.
  const bool lends_values = kind == Rival::Kind::kWholeBackend && admits_no_more(taken, route_);
  const auto agrees_on = [&](auto list) {
    for (const auto& [name, value] : route_.request_headers.*list) {
      const auto* own = value_set_for(taken.request_headers.*list, name);
      if (kind == Rival::Kind::kSameBackend && (own == nullptr || *own != value)) return false;
      if (sets(taken.request_headers, name) || http::same_name(name, "host")) continue;
      if (lends_values) {
        (rules.*list).emplace_back(name, value);
      } else if (!is_generated(name)) {
        rules.remove.push_back(name);
      }
    }
    return true;
  };
  if (!agrees_on(&config::HeaderRules::set) || !agrees_on(&config::HeaderRules::templated))
    return Reply::error(400, kAmbiguousPath);
  return apply_to_request(rules, context);
}

void RequestHeaderRules::on_request_trailers(const Context&, http::Headers& trailers) const {
  drop_mentioned(route_.request_headers, trailers);
}

std::unique_ptr<ResponseFilter> ResponseHeaderRules::filter_response(Context& context,
                                                                     http::ResponseSink& next) const {
  return std::make_unique<HeaderFilter>(rules_, context, next);
}

}  // namespace twostep::request
