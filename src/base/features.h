#pragma once

namespace twostep {

/// Whether the build found ngtcp2 and nghttp3. Without them `quic/` and `ingress/quic/` are left out.
inline constexpr bool kHasHttp3 = TWOSTEP_HAS_HTTP3;

}  // namespace twostep
