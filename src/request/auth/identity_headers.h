#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "request/step.h"

namespace twostep::request {

/// The fields that, on one route, only an auth service may give: the `copy_headers` of every route to the
/// same backend. It refers to the configuration.
class IdentityNames {
 public:
  IdentityNames(const config::Config& config, const config::Route& route);

  bool empty() const { return names_.empty(); }

  /// In any spelling.
  bool contains(std::string_view name) const {
    return std::ranges::any_of(names_, [name](std::string_view own) { return http::same_name(name, own); });
  }

  void drop_from(http::Headers& fields) const {
    fields.remove_if([this](http::Field field) { return contains(field.name); });
  }

 private:
  std::span<const std::string> names_;
};

/// Puts what the auth services gave, if anything, in place of the client's own copies. It follows every
/// check, because one of those may be the credentials.
class IdentityHeaders final : public Step {
 public:
  explicit IdentityHeaders(IdentityNames names) : names_(names) {}

  Verdict on_request(Context& context, Continuation&) const override;
  void on_request_trailers(const Context&, http::Headers& trailers) const override {
    names_.drop_from(trailers);
  }

 private:
  IdentityNames names_;
};

}  // namespace twostep::request
