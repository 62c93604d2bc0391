#pragma once

#include <optional>
#include <string>
#include <variant>

#include "acme/protocol/messages.h"

namespace twostep::acme {

/// What an authority last said about when to renew a certificate.
struct Advice {
  std::optional<RenewalWindow> window;
  Date asked;
  Date ask_again;

  bool operator==(const Advice&) const = default;
};

/// Asks for ACME Renewal Information (RFC 9773), by way of the directory. It cannot fail: without an answer,
/// the earlier advice stands.
class RenewalQuery {
 public:
  static constexpr std::chrono::seconds kShortestInterval{5};

  RenewalQuery(std::string ari_id, Advice earlier) : ari_id_(std::move(ari_id)), advice_(earlier) {}

  /// Takes the reply to a GET of the directory, and then that to any request which it returns.
  std::variant<Request, Advice> on_reply(const Result<Reply>& reply, Date now);

 private:
  enum class State : uint8_t { kDirectory, kWindow };

  Advice conclude(Date now, Date ask_again);

  std::string ari_id_;
  Advice advice_;
  State state_ = State::kDirectory;
};

}  // namespace twostep::acme
