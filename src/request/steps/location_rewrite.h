#pragma once

#include <string>

#include "request/step.h"

// `rewrite_location`, which lets an application at its own root be served under a stripped prefix.
namespace twostep::request {

/// Sends X-Forwarded-Prefix. It runs before the header rules, so that they can change it.
class ForwardedPrefix final : public Step {
 public:
  explicit ForwardedPrefix(const config::Route& route);

  Verdict on_request(Context& context, Continuation&) const override;

 private:
  const std::string prefix_;
};

/// Mends the URLs and cookie paths in a backend's response. It is the last step, so that its filter sees
/// nothing that another has added.
class LocationRewrite final : public Step {
 public:
  explicit LocationRewrite(const config::Route& route);

  std::unique_ptr<ResponseFilter> filter_response(Context& context, http::ResponseSink& next) const override;

 private:
  const std::string prefix_;  // Empty if the route strips none.
};

}  // namespace twostep::request
