#pragma once

#include <optional>
#include <vector>

#include "base/address.h"
#include "base/time.h"
#include "quic/connection_id.h"

namespace twostep::quic {

using ResetToken = std::array<uint8_t, 16>;

/// Makes one worker's connection IDs and tokens. Its secret is its own, so no other worker or server can be
/// led to reset its connections (RFC 9000 §21.11).
class Issuer {
 public:
  /// `number` is the worker's on the switchboard.
  explicit Issuer(uint32_t number);
  ~Issuer();

  uint32_t number() const { return number_; }

  /// The number of the worker that issued `id`, if any did.
  static std::optional<uint32_t> number_in(Bytes id);

  ConnectionId new_id() const;
  ResetToken reset_token(const ConnectionId& id) const;

  /// What a Retry token vouches for, besides the ID that the client first chose.
  struct Retry {
    Endpoint client;
    ConnectionId id;  // The one that the client must use next.
  };

  /// It is good for ten to twenty seconds.
  std::vector<uint8_t> retry_token(const Retry& retry, const ConnectionId& original, Instant now) const;

  /// Whether it has the form of one. A client may also show a token from another server of the same name.
  static bool is_retry_token(Bytes token);

  /// The original ID, if `token` is good.
  std::optional<ConnectionId> redeem(Bytes token, const Retry& retry, Instant now) const;

 private:
  using Tag = std::array<uint8_t, 16>;

  Tag authenticate(std::initializer_list<Bytes> parts) const;

  uint32_t number_;
  std::array<uint8_t, 32> secret_{};
};

}  // namespace twostep::quic
