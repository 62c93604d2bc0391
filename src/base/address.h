#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/result.h"

namespace twostep {

/// An IPv4 or IPv6 address. IPv4 is held in its mapped form, ::ffff:a.b.c.d.
struct IpAddress {
  std::array<uint8_t, 16> bytes{};

  static std::optional<IpAddress> parse(std::string_view text);
  static IpAddress from_v4(std::span<const uint8_t, 4> octets);

  bool is_v4() const;

  /// Whether it is 0.0.0.0 or ::.
  bool is_wildcard() const { return *this == masked(is_v4() ? 96 : 0); }

  /// With all but its first `bits` of 128 cleared.
  IpAddress masked(unsigned bits) const;

  std::string to_string() const;
  auto operator<=>(const IpAddress&) const = default;
};

struct Endpoint {
  IpAddress ip;
  uint16_t port = 0;

  /// "192.0.2.1:443" or "[2001:db8::1]:443".
  std::string to_string() const;
  auto operator<=>(const Endpoint&) const = default;
};

/// The two ends between which datagrams travel.
struct Path {
  Endpoint local;
  Endpoint remote;

  bool operator==(const Path&) const = default;
};

struct UnixPath {
  std::string path;

  auto operator<=>(const UnixPath&) const = default;
};

/// Somewhere to listen or connect.
using SocketAddress = std::variant<Endpoint, UnixPath>;

std::string to_string(const SocketAddress& address);

/// A `SocketAddress` as system calls take it.
struct NativeAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  NativeAddress() = default;
  explicit NativeAddress(const SocketAddress& address);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  /// Nothing for a Unix socket.
  std::optional<Endpoint> endpoint() const;
};

/// A block of addresses: "10.0.0.0/8", "2001:db8::/32", or one address. An IPv6 block holds no IPv4 address.
struct Network {
  IpAddress base;
  uint8_t prefix_bits = 128;

  static Result<Network> parse(std::string_view text);

  /// "0.0.0.0/0" and "::/0".
  static const Network kAllV4;
  static const Network kAllV6;

  bool contains(const IpAddress& ip) const;
  std::string to_string() const;
  bool operator==(const Network&) const = default;
};

bool any_contains(std::span<const Network> networks, const IpAddress& ip);

/// Whether `networks` has both of the blocks that hold a whole family.
bool covers_everyone(std::span<const Network> networks);

}  // namespace twostep
