#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/address.h"

namespace twostep::overload {

/// What all clients compete for.
enum class Resource : uint8_t {
  kConnections,
  kHandshakes,
  kMemory,
  kSocketMemory,  // The kernel's, in the sockets of stalled transfers.
  kDescriptors,
  kDisk,   // The files that hold the bodies of requests.
  kPorts,  // The local ones from which one server can be reached. Only the system knows how many are left.
};

/// Those that twostep counts, and so has a limit for.
inline constexpr std::array kCountedResources = {Resource::kConnections, Resource::kHandshakes,
                                                 Resource::kMemory,      Resource::kSocketMemory,
                                                 Resource::kDescriptors, Resource::kDisk};

/// Those that any connection needs. A full disk stops only uploads.
inline constexpr auto kConnectionResources = std::span(kCountedResources).first<5>();

/// The `limit` label in the metrics.
constexpr std::string_view name(Resource resource) {
  constexpr std::array<std::string_view, 7> kNames = {"connections", "handshakes",  "memory", "socket_memory",
                                                      "descriptors", "buffer_disk", "ports"};
  return kNames[static_cast<size_t>(resource)];
}

struct Shortage {
  Resource resource = Resource::kMemory;
  bool found_by_system = false;  // A system call failed for lack of it, whatever the count says.
  SocketAddress server;          // For ports.

  bool operator==(const Shortage&) const = default;
};

/// What counts as one client: an IPv4 address, or the /64 that one IPv6 subscriber can pick addresses from.
inline IpAddress subscriber_of(const IpAddress& ip) { return ip.is_v4() ? ip : ip.masked(64); }

/// The /48 that one IPv6 subscriber may have been given in all. An IPv4 address stands alone.
inline IpAddress delegation_of(const IpAddress& ip) { return ip.is_v4() ? ip : ip.masked(48); }

}  // namespace twostep::overload
