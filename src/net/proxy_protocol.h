#pragma once

#include <optional>
#include <string_view>

#include "base/address.h"
#include "base/buffer.h"

// The PROXY protocol, versions 1 and 2: a header by which a balancer says whose connection it relays.
namespace twostep::net {

/// A relayed connection's two ends. Absent for the balancer's own connections, such as health checks.
struct RelayedEnds {
  Endpoint source;
  Endpoint destination;

  bool operator==(const RelayedEnds&) const = default;
};

struct ProxyHeader {
  size_t size = 0;  // Zero while the header is incomplete.
  std::optional<RelayedEnds> ends;
};

/// Reads a header of either version from the start of `input`.
Result<ProxyHeader> parse_proxy_header(Bytes input);

/// What version 2 can say of the client's TLS. Empty values are left out.
struct TlsDetails {
  std::string_view version;  // "1.3"
  std::string_view suite;
  std::string_view server_name;
  std::string_view alpn;
  bool client_certificate = false;
  bool resumed = false;
  std::string_view client_common_name;
};

void write_proxy_v1(const std::optional<RelayedEnds>& ends, Buffer& out);
void write_proxy_v2(const std::optional<RelayedEnds>& ends, const std::optional<TlsDetails>& tls,
                    Buffer& out);

}  // namespace twostep::net
