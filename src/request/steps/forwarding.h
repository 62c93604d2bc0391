#pragma once

#include "request/step.h"

namespace twostep::request {

/// Whether twostep itself sends backends a field of that name, and so never an untrusted client's.
bool is_generated(std::string_view name);

/// Whether a field makes a claim that its sender has no right to.
bool is_forged(http::Field field, bool trusted, const std::optional<std::string>& address_header);

/// What every proxy owes a request: it drops what the client may not claim, and adds what the backend should
/// know.
class Forwarding final : public Step {
 public:
  Verdict on_request(Context& context, Continuation&) const override;
  void on_request_trailers(const Context& context, http::Headers& trailers) const override;
};

}  // namespace twostep::request
