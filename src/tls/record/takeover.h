#pragma once

#include <memory>

#include <openssl/ssl.h>

#include "base/buffer.h"
#include "tls/record/buffer_bio.h"
#include "tls/record/channel.h"
#include "tls/record/options.h"
#include "tls/record/traffic_metrics.h"

namespace twostep::tls {

/// Turns a handshake that finished over `use_buffers` into a channel, first flushing any session tickets
/// to `out`. The native engine takes the traffic keys and frees `ssl`; CBC suites and the client's side
/// stay with BoringSSL. `options` and `metrics` must outlive the channel; `metrics` may be null.
/// `leaning` is the client's, and only the metrics read it. Returns null on failure.
std::unique_ptr<Channel> take_over(bssl::UniquePtr<SSL> ssl, const RecordOptions& options,
                                   TrafficMetrics* metrics, Family leaning, Buffer& out);

}  // namespace twostep::tls
