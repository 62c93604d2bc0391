#pragma once

#include "config/compression.h"
#include "request/step.h"

namespace twostep::request {

/// Compresses the responses that suit it, for the clients that ask.
class Compression final : public Step {
 public:
  explicit Compression(const config::Compression& settings) : settings_(settings) {}

  /// Gives the request's conditions the entity tags that the backend knows.
  Verdict on_request(Context& context, Continuation&) const override;

  std::unique_ptr<ResponseFilter> filter_response(Context& context, http::ResponseSink& next) const override;

 private:
  const config::Compression& settings_;
};

}  // namespace twostep::request
