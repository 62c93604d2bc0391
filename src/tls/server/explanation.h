#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <semaphore>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/time.h"
#include "tls/server/handshake.h"

namespace twostep::tls {

/// What a server made of one hello.
struct Explanation {
  std::optional<Version> version;  // Absent if none was agreed.
  Offer offer;                     // Empty if the hello was refused unread.
  Session session;                 // Holds the name, the choice and the certificate; no suite if refused.
  std::optional<Ruling> ruling;
  std::optional<Failure> failure;
  std::string detail;  // The reason or the failure, in words.
  std::string remedy;
};

/// Watches a real handshake up to the server's first answer, so that an explanation cannot differ from what
/// a client gets.
class Witness {
 public:
  // What the handshake is to be made with.
  metrics::Registry& registry() { return registry_; }
  ListenerMetrics& metrics() { return metrics_; }
  std::function<void()> waker() const {
    return [wakings = wakings_] { wakings->release(); };
  }

  void watch(ServerHandshakeBase& handshake, const std::optional<IpAddress>& address);

  /// Calls `step`, which advances that handshake, and again after blocking while a certificate loads.
  HandshakeStatus advance(const std::function<HandshakeStatus()>& step);

  /// Absent until the hello is whole; an error if what came is no hello.
  const std::optional<Result<Explanation>>& verdict() const { return verdict_; }

 private:
  Result<Explanation> conclude(bool refused);

  metrics::Registry registry_;
  ListenerMetrics metrics_{registry_, "explain"};
  std::shared_ptr<std::counting_semaphore<>> wakings_ = std::make_shared<std::counting_semaphore<>>(0);
  const ServerHandshakeBase* handshake_ = nullptr;
  Explanation seen_;
  std::optional<Result<Explanation>> verdict_;
};

/// A handshake in TLS records, with its witness.
class Examination {
 public:
  Examination(const ServerContext& context, const std::optional<IpAddress>& address, WallTime now)
      : handshake_(context, witness_.metrics(), now, witness_.waker()) {
    witness_.watch(handshake_, address);
  }

  HandshakeStatus advance(Buffer& in, Buffer& out, WallTime now) {
    return witness_.advance([&] { return handshake_.advance(in, out, now); });
  }

  const std::optional<Result<Explanation>>& verdict() const { return witness_.verdict(); }

 private:
  Witness witness_;
  ServerHandshake handshake_;
};

/// Examines the hello with which `records` begin. Whatever follows it is left unread.
Result<Explanation> explain_hello(const ServerContext& context, Bytes records, WallTime now,
                                  const std::optional<IpAddress>& address = {});

}  // namespace twostep::tls
