#include "request/steps/header_rules.h"

#include <algorithm>

#include "request/context.h"
#include "request/routing/path.h"
#include "request/steps/forwarding.h"

namespace twostep::request {
namespace {

/// Whether the rules remove or set a name that `matches` accepts.
template <typename Predicate>
bool mentions(const config::HeaderRules& rules, Predicate matches) {
  return std::ranges::any_of(rules.remove, matches) ||
         std::ranges::any_of(rules.set, [&](const auto& rule) { return matches(rule.first); });
}

bool is_ruled_out(const config::HeaderRules& rules, http::Field field) {
  return mentions(rules, [field](std::string_view name) { return field.passes_for(name); });
}

void drop_mentioned(const config::HeaderRules& rules, http::Headers& fields) {
  fields.remove_if([&](http::Field field) { return is_ruled_out(rules, field); });
}

void add_set_fields(const config::HeaderRules& rules, http::Headers& headers) {
  for (const auto& [name, value] : rules.set) headers.add(name, value);
}

void apply_to_request(const config::HeaderRules& rules, http::Request& request) {
  request.headers.remove_if([&](http::Field field) {
    // A rule against a forgery such as X_Forwarded_For must not take the real field with it.
    if (is_generated(field.name))
      return mentions(rules, [field](std::string_view name) { return field.is(name); });
    return is_ruled_out(rules, field);
  });
  add_set_fields(rules, request.headers);
  if (const auto host = request.headers.find("host")) {
    request.authority = *host;
    request.headers.remove("host");
  }
}

const std::string* value_set_for(const config::HeaderRules& rules, std::string_view name) {
  const auto found =
      std::ranges::find_if(rules.set, [name](const auto& rule) { return http::same_name(rule.first, name); });
  return found != rules.set.end() ? &found->second : nullptr;
}

class HeaderFilter final : public ResponseFilter {
 public:
  HeaderFilter(const config::HeaderRules& rules, http::ResponseSink& next)
      : ResponseFilter(next), rules_(rules) {}

  void write_head(http::Response& response) override {
    drop_mentioned(rules_, response.headers);
    if (!response.is_interim()) add_set_fields(rules_, response.headers);
    next().write_head(response);
  }

  void write_end(http::Headers& trailers) override {
    drop_mentioned(rules_, trailers);
    next().write_end(trailers);
  }

 private:
  const config::HeaderRules& rules_;
};

}  // namespace

Verdict RequestHeaderRules::on_request(Context& context, Continuation&) const {
  apply_to_request(route_.request_headers, context.request);
  return Continue{};
}

Verdict RequestHeaderRules::on_rival_request(Context& context, Rival::Kind kind, Continuation&) const {
  const config::Route& taken = *context.route;
  config::HeaderRules rules;
  for (const std::string& name : route_.request_headers.remove) {
    if (value_set_for(taken.request_headers, name) == nullptr) rules.remove.push_back(name);
  }
  // A value may be a privilege, and goes only where every client could have had it from this route.
  const bool lends_values =
      kind == Rival::Kind::kWholeBackend && (taken.allow.empty() || route_.allow.empty());
  for (const auto& [name, value] : route_.request_headers.set) {
    const std::string* own = value_set_for(taken.request_headers, name);
    if (kind == Rival::Kind::kSameBackend && (own == nullptr || *own != value))
      return Reply::error(400, kAmbiguousPath);
    if (own != nullptr || http::same_name(name, "host")) continue;
    if (lends_values) {
      rules.set.emplace_back(name, value);
    } else if (!is_generated(name)) {
      rules.remove.push_back(name);
    }
  }
  apply_to_request(rules, context.request);
  return Continue{};
}

void RequestHeaderRules::on_request_trailers(const Context&, http::Headers& trailers) const {
  drop_mentioned(route_.request_headers, trailers);
}

std::unique_ptr<ResponseFilter> ResponseHeaderRules::filter_response(Context&,
                                                                     http::ResponseSink& next) const {
  return std::make_unique<HeaderFilter>(rules_, next);
}

}  // namespace twostep::request
