#pragma once

#include "request/step.h"

namespace twostep::request {

/// Whether twostep itself sends backends a field of that name, and so never an untrusted client's.
bool is_generated(std::string_view name);

/// What every proxy owes a request: it drops what the client may not claim, and adds what the backend should
/// know.
class Forwarding final : public Step {
 public:
  Verdict on_request(Context& context, Continuation&) const override;
  void on_request_trailers(const Context& context, http::Headers& trailers) const override;
};

}  // namespace twostep::request
