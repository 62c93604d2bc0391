#pragma once

#include <netinet/in.h>
#include <ngtcp2/ngtcp2.h>

#include <bit>

#include "base/address.h"
#include "base/time.h"
#include "quic/connection_id.h"

// Our types as ngtcp2 has them.
namespace twostep::quic {

inline ngtcp2_duration to_native(Duration duration) { return std::chrono::nanoseconds(duration).count(); }
inline ngtcp2_tstamp to_native(Instant instant) { return to_native(instant.time_since_epoch()); }

inline Duration to_duration(ngtcp2_duration duration) {
  return std::chrono::nanoseconds(std::min<uint64_t>(duration, INT64_MAX));
}

inline ngtcp2_cid to_native(const ConnectionId& id) {
  ngtcp2_cid native;
  ngtcp2_cid_init(&native, id.bytes().data(), id.bytes().size());
  return native;
}

inline ConnectionId to_id(const ngtcp2_cid& native) { return ConnectionId({native.data, native.datalen}); }

inline ngtcp2_conn_info info_of(ngtcp2_conn* connection) {
  ngtcp2_conn_info info;
  ngtcp2_conn_get_conn_info(connection, &info);
  return info;
}

/// ngtcp2 only copies and compares addresses, so IPv4 stays in its mapped form.
class NativePath : public ngtcp2_path {
 public:
  explicit NativePath(const Path& path = {})
      : ngtcp2_path{{reinterpret_cast<sockaddr*>(&local_), sizeof local_},
                    {reinterpret_cast<sockaddr*>(&remote_), sizeof remote_}},
        local_(encode(path.local)),
        remote_(encode(path.remote)) {}
  NativePath(const NativePath&) = delete;
  NativePath& operator=(const NativePath&) = delete;

  static Path read(const ngtcp2_path& path) { return {decode(path.local), decode(path.remote)}; }

 private:
  static sockaddr_in6 encode(const Endpoint& end) {
    return {.sin6_family = AF_INET6, .sin6_port = end.port, .sin6_addr = std::bit_cast<in6_addr>(end.ip)};
  }

  static Endpoint decode(const ngtcp2_addr& address) {
    const auto& native = *reinterpret_cast<const sockaddr_in6*>(address.addr);
    return {std::bit_cast<IpAddress>(native.sin6_addr), native.sin6_port};
  }

  sockaddr_in6 local_;
  sockaddr_in6 remote_;
};

}  // namespace twostep::quic
