#include "net/proxy_protocol.h"
#include "targets.h"

namespace twostep::fuzz {

/// A header ends where it says, and its addresses survive being written in either version.
void proxy_header(Bytes input) {
  const auto header = net::parse_proxy_header(input);
  if (!header || header->size == 0) return;
  require(net::parse_proxy_header(input.first(header->size))->ends == header->ends);
  require(net::parse_proxy_header(input.first(header->size - 1))->size == 0);
  Buffer v1;
  Buffer v2;
  net::write_proxy_v1(header->ends, v1);
  net::write_proxy_v2(header->ends, net::TlsDetails{.server_name = as_text(input)}, v2);
  require(net::parse_proxy_header(v1.bytes())->ends == header->ends);
  require(net::parse_proxy_header(v2.bytes())->ends == header->ends);
}

}  // namespace twostep::fuzz
