#include "base/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/text.h"

namespace twostep {
namespace {

constexpr std::array<uint8_t, 12> kV4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned kV4PrefixBits = 8 * kV4Prefix.size();

template <typename Address>
void store(NativeAddress& native, const Address& address) {
  std::memcpy(&native.storage, &address, sizeof address);
  native.size = sizeof address;
}

template <typename Address>
Address load(const NativeAddress& native) {
  Address address;
  std::memcpy(&address, &native.storage, sizeof address);
  return address;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.size() >= INET6_ADDRSTRLEN || text.find('\0') != std::string_view::npos) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  text.copy(terminated.data(), text.size());
  if (std::array<uint8_t, 4> v4{}; inet_pton(AF_INET, terminated.data(), v4.data()) == 1) return from_v4(v4);
  if (IpAddress v6; inet_pton(AF_INET6, terminated.data(), v6.bytes.data()) == 1) return v6;
  return std::nullopt;
}

IpAddress IpAddress::from_v4(std::span<const uint8_t, 4> octets) {
  IpAddress ip;
  std::ranges::copy(octets, std::ranges::copy(kV4Prefix, ip.bytes.begin()).out);
  return ip;
}

bool IpAddress::is_v4() const { return std::equal(kV4Prefix.begin(), kV4Prefix.end(), bytes.begin()); }

IpAddress IpAddress::masked(unsigned bits) const {
  IpAddress ip = *this;
  for (uint8_t& byte : ip.bytes) {
    const unsigned kept = std::min(bits, 8U);
    byte &= static_cast<uint8_t>(0xff00 >> kept);
    bits -= kept;
  }
  return ip;
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (!is_v4()) return inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
  // This runs for every request, and inet_ntop goes through sprintf.
  char* end = text.data();
  for (const uint8_t octet : std::span(bytes).last<4>()) {
    end = std::to_chars(end, end + 3, octet).ptr;
    *end++ = '.';
  }
  return {text.data(), end - 1};
}

std::string Endpoint::to_string() const {
  return ip.is_v4() ? fmt::format("{}:{}", ip.to_string(), port)
                    : fmt::format("[{}]:{}", ip.to_string(), port);
}

std::string to_string(const SocketAddress& address) {
  if (const auto* endpoint = std::get_if<Endpoint>(&address)) return endpoint->to_string();
  return "unix:" + std::get<UnixPath>(address).path;
}

NativeAddress::NativeAddress(const SocketAddress& address) {
  const auto* endpoint = std::get_if<Endpoint>(&address);
  if (endpoint == nullptr) {
    const std::string& path = std::get<UnixPath>(address).path;
    sockaddr_un local{.sun_family = AF_UNIX};
    path.copy(local.sun_path, sizeof local.sun_path - 1);
    store(*this, local);
    // Cut short, the path would name another socket; an empty address makes the system call fail.
    if (path.size() >= sizeof local.sun_path) size = 0;
  } else if (endpoint->ip.is_v4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
    std::memcpy(&v4.sin_addr, &endpoint->ip.bytes[kV4Prefix.size()], sizeof v4.sin_addr);
    store(*this, v4);
  } else {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(endpoint->port)};
    std::memcpy(&v6.sin6_addr, endpoint->ip.bytes.data(), sizeof v6.sin6_addr);
    store(*this, v6);
  }
}

std::optional<Endpoint> NativeAddress::endpoint() const {
  if (storage.ss_family == AF_INET) {
    const auto v4 = load<sockaddr_in>(*this);
    return Endpoint{IpAddress::from_v4(std::bit_cast<std::array<uint8_t, 4>>(v4.sin_addr)),
                    ntohs(v4.sin_port)};
  }
  if (storage.ss_family == AF_INET6) {
    const auto v6 = load<sockaddr_in6>(*this);
    return Endpoint{{std::bit_cast<std::array<uint8_t, 16>>(v6.sin6_addr)}, ntohs(v6.sin6_port)};
  }
  return std::nullopt;
}

const Network Network::kAllV4{{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}}, kV4PrefixBits};
const Network Network::kAllV6{{}, 0};

Result<Network> Network::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const std::string_view address = text.substr(0, slash);
  const auto ip = IpAddress::parse(address);
  if (!ip)
    return fail("{} is not an IP address or block; write 192.0.2.1, 10.0.0.0/8 or 2001:db8::/32",
                quote(text));
  if (slash == std::string_view::npos) return Network{*ip};

  const unsigned implied_bits = address.find(':') == std::string_view::npos ? kV4PrefixBits : 0;
  const auto bits = parse_number<uint8_t>(text.substr(slash + 1));
  if (!bits || implied_bits + *bits > 128) {
    return fail("{} has a bad prefix length; write 0 to {} after the slash", quote(text), 128 - implied_bits);
  }
  const auto prefix_bits = static_cast<uint8_t>(implied_bits + *bits);
  const Network network{ip->masked(prefix_bits), prefix_bits};
  if (network.base != *ip) {
    return fail("{} has bits set beyond its prefix; write {} for the block or {} for the one address",
                quote(text), network.to_string(), address);
  }
  return network;
}

bool Network::contains(const IpAddress& ip) const {
  return ip.is_v4() == base.is_v4() && ip.masked(prefix_bits) == base;
}

std::string Network::to_string() const {
  return fmt::format("{}/{}", base.to_string(), prefix_bits - (base.is_v4() ? kV4PrefixBits : 0));
}

bool any_contains(std::span<const Network> networks, const IpAddress& ip) {
  return std::ranges::any_of(networks, [&](const Network& network) { return network.contains(ip); });
}

bool covers_everyone(std::span<const Network> networks) {
  return std::ranges::count(networks, Network::kAllV4) != 0 &&
         std::ranges::count(networks, Network::kAllV6) != 0;
}

}  // namespace twostep
