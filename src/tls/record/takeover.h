#pragma once

#include <memory>
#include <string_view>

#include <openssl/ssl.h>

#include "base/buffer.h"
#include "metrics/registry.h"
#include "tls/record/channel.h"
#include "tls/record/options.h"

namespace twostep::tls {

/// The per-cipher traffic series of one listener on one worker.
class TrafficMetrics {
 public:
  TrafficMetrics(metrics::Registry& registry, std::string_view listener);
};

/// Points `ssl` at buffers: it reads from `in`, taking no more than it needs, and appends to `out`.
/// Call it before each use of `ssl`; the first call installs the BIO.
void use_buffers(SSL* ssl, Buffer& in, Buffer& out);

/// Turns a finished handshake into a channel, first flushing any session tickets to `out`. The native
/// engine takes the traffic keys and frees `ssl`. `options` and `metrics` must outlive the channel;
/// `metrics` may be null. Returns null on failure.
std::unique_ptr<Channel> take_over(bssl::UniquePtr<SSL> ssl, const RecordOptions& options,
                                   TrafficMetrics* metrics, Buffer& out);

}  // namespace twostep::tls
