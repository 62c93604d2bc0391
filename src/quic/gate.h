#pragma once

#include <variant>
#include <vector>

#include "base/shared_count.h"
#include "base/token_bucket.h"
#include "quic/issuer.h"
#include "quic/metrics.h"
#include "quic/packet_header.h"
#include "tls/record/options.h"

namespace twostep::quic {

/// A datagram to send back, which is smaller than the one that it answers. Nothing is kept of either.
struct Reply {
  ReplyKind kind;
  std::vector<uint8_t> datagram;
};

/// Leave to make a connection for an Initial.
struct Admission {
  ConnectionId client_id;
  ConnectionId original_id;              // What the client first called the server.
  std::optional<ConnectionId> retry_id;  // What it calls it after a Retry, which has validated its address.
  Bytes token;
  SharedCount::Unit unvalidated;  // Without a Retry, one of the gate's few places.
};

/// Decides what becomes of a datagram that belongs to no connection, on one worker. Anyone can forge its
/// sender, so what it can cost has a bound (RFC 9000 §8).
class Gate {
 public:
  /// Handshakes with addresses that are not validated: at once, and begun in a second.
  static constexpr size_t kMostUnvalidated = 64;
  static constexpr double kUnvalidatedPerSecond = 200;

  /// Resets and version negotiations together.
  static constexpr double kCourtesiesPerSecond = 1000;

  /// Whom the listener takes now.
  enum class Welcome : uint8_t { kAnyone, kValidated, kNobody };

  struct Ignore {};
  using Verdict = std::variant<Ignore, Reply, Admission>;

  /// It must outlive its admissions.
  explicit Gate(const Issuer& issuer) : issuer_(issuer) {}

  Verdict judge(const PacketHeader& header, const Endpoint& sender, Welcome welcome,
                const tls::RecordOptions& options, Instant now);

  /// Asks the sender of an Initial to show that it can receive at its address.
  Reply retry(const PacketHeader& initial, const Endpoint& sender, const tls::RecordOptions& options,
              Instant now) const;

 private:
  Verdict judge_initial(const PacketHeader& initial, const Endpoint& sender, Welcome welcome,
                        const tls::RecordOptions& options, Instant now);
  Reply reset(const PacketHeader& header) const;

  const Issuer& issuer_;
  SharedCount unvalidated_;
  TokenBucket unvalidated_rate_{kMostUnvalidated, kUnvalidatedPerSecond};
  TokenBucket courtesies_{kCourtesiesPerSecond, kCourtesiesPerSecond};
};

}  // namespace twostep::quic
