#pragma once

#include "request/step.h"

namespace twostep::request {

/// `request_headers`. Trailers lose every name that the rules mention.
class RequestHeaderRules final : public Rule {
 public:
  explicit RequestHeaderRules(const config::Route& route) : route_(route) {}

  Verdict on_request(Context& context, Continuation&) const override;
  Verdict on_rival_request(Context& context, Rival::Kind kind, Continuation&) const override;
  void on_request_trailers(const Context&, http::Headers& trailers) const override;

 private:
  const config::Route& route_;
};

/// `response_headers`. Interim responses and trailers lose every name that the rules mention.
class ResponseHeaderRules final : public Step {
 public:
  explicit ResponseHeaderRules(const config::HeaderRules& rules) : rules_(rules) {}

  std::unique_ptr<ResponseFilter> filter_response(Context&, http::ResponseSink& next) const override;

 private:
  const config::HeaderRules& rules_;
};

}  // namespace twostep::request
