#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/address.h"
#include "config/affinity.h"

// Which server a client belongs to. All of it follows from the client's key and the servers' addresses, so
// every instance agrees, and none may change between releases.
namespace twostep::upstream {

/// What tells one client from another.
struct ClientKey {
  static ClientKey of(std::string_view text);
  static ClientKey of(const IpAddress& address);

  uint64_t hash = 0;
  uint64_t proof = 0;  // In a cookie made with a secret, this names the server.
  bool from_cookie = false;
};

/// One server's part in rendezvous hashing: each draws a lot for a client, and the best lot wins.
class Lots {
 public:
  Lots() = default;
  Lots(const config::Affinity& affinity, const SocketAddress& server);

  uint64_t draw(const ClientKey& client) const;

  /// Among any servers, the highest falls to each in proportion to its weight.
  double draw_weighted(const ClientKey& client, uint32_t weight) const;

  bool operator==(const Lots&) const = default;

 private:
  std::array<uint64_t, 2> key_{};
};

/// The position among `servers` of the one that a cookie's key names, if any. Weights play no part, so that
/// changing them moves nobody.
std::optional<size_t> named_server(const config::Affinity& affinity, std::span<const Lots> servers,
                                   const ClientKey& cookie);

/// A new key for a cookie that names `server`. Nothing if that is not among `servers`.
std::optional<ClientKey> make_cookie_key(const config::Affinity& affinity, std::span<const Lots> servers,
                                         const Lots& server);

}  // namespace twostep::upstream
