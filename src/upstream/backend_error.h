#pragma once

#include <cstdint>
#include <string>

#include "net/stream.h"

namespace twostep::upstream {

/// How a try at a backend went wrong, which decides whether another is safe.
enum class Fault : uint8_t {
  kConnect,         // Nothing was sent.
  kConnectTimeout,  // Nothing was sent.
  kUnprocessed,     // HTTP/2 promises that the request was not acted on.
  kStale,           // A pooled connection was closed before any answer. The request may have been acted on.
  kClosed,          // The connection ended before the response did.
  kReset,           // The backend ended this one HTTP/2 stream.
  kUpgrade,         // The answer does not fit the upgrade that was asked for.
  kMalformed,
  kTimeout,
  kQuiet,  // A timeout in a response of no stated length, which may just have nothing more to say yet.
};

inline bool never_connected(Fault fault) {
  return fault == Fault::kConnect || fault == Fault::kConnectTimeout;
}

/// Who caused a failure. Only the backend's are counted, or held against its health.
enum class Blame : uint8_t {
  kBackend,
  kClient,  // It left, or kept the backend waiting.
  kProxy,   // This machine ran out of descriptors, ports or memory.
};

struct BackendError {
  Fault fault = Fault::kClosed;
  std::string text;
  Blame blame = Blame::kBackend;
  net::Lack lack = net::Lack::kNothing;

  static BackendError from(const net::Stream::Failure& failure, bool was_connected) {
    return {was_connected ? Fault::kClosed : Fault::kConnect, failure.text,
            failure.lack != net::Lack::kNothing ? Blame::kProxy : Blame::kBackend, failure.lack};
  }

  static BackendError connect_timeout() { return {Fault::kConnectTimeout, "timed out while connecting"}; }

  /// Whether the same server may be tried again once somebody has given way.
  bool lacked_socket() const { return lack == net::Lack::kDescriptors || lack == net::Lack::kPorts; }

  /// The same, met on a pooled connection before any answer came.
  BackendError on_reuse() const { return {fault == Fault::kClosed ? Fault::kStale : fault, text, blame}; }
};

}  // namespace twostep::upstream
