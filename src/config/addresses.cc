#include "config/addresses.h"

#include <sys/un.h>

#include <algorithm>

#include "base/host_map.h"
#include "base/text.h"

namespace twostep::config {
namespace {

/// RFC 1123 §2.1 in lower case, with the underscores that container names have. A last label of digits alone
/// is a mistyped IP address.
bool is_host_name(std::string_view name) {
  if (name.size() > 253) return false;
  for (;;) {
    const std::string_view label = name.substr(0, name.find('.'));
    if (label.empty() || label.size() > 63) return false;
    if (label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string_view::npos)
      return false;
    if (label.size() == name.size()) return label.find_first_not_of("0123456789") != std::string_view::npos;
    name.remove_prefix(label.size() + 1);
  }
}

Result<SocketAddress> parse_unix_path(std::string_view text) {
  constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - 1;
  const std::string_view path = text.substr(kUnixScheme.size());
  if (path.empty()) return fail("the socket has no path; write unix:/run/app.sock");
  if (path.size() > kLongest)
    return fail("the socket path {} is too long; use at most {} bytes", path, kLongest);
  return UnixPath{std::string(path)};
}

/// The host may be empty, and has lost its brackets.
Result<HostName> split_port(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != std::string_view::npos) {
    return fail("{} is a URL; write only HOST:PORT", quote(text));
  }
  if (parse_number<uint16_t>(text))
    return fail("{0} is only a port; write 127.0.0.1:{0} or another address", text);
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']'))
    return fail("{} has no port; write HOST:PORT", quote(text));
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']') && host.find(':') != std::string_view::npos) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return fail("{} has several colons; write an IPv6 address and its port as \"[::1]:443\"", quote(text));
  }
  const auto port = parse_number<uint16_t>(text.substr(colon + 1));
  if (!port) return fail("{} has a bad port; end it in a number up to 65535", quote(text));
  return HostName{std::string(host), *port};
}

bool is_wildcard(const IpAddress& ip) { return ip == IpAddress{} || ip == IpAddress::parse("0.0.0.0"); }

}  // namespace

bool is_public_name(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return is_host_name(name) && has(".") && !has("_") && !has(".-") && !has("-.") && !name.starts_with('-') &&
         !name.ends_with('-');
}

Result<std::string> parse_host(std::string_view text) {
  std::string host = canonical_host(text);
  if (is_host_name(host) || IpAddress::parse(host)) return host;
  if (std::ranges::any_of(host, [](char c) { return static_cast<unsigned char>(c) >= 0x80; })) {
    return fail("{} is not ASCII; write the name in its xn-- form", quote(text));
  }
  return fail(
      "{} is not a host name or IP address; write one name such as example.com, without scheme, port or path",
      quote(text));
}

Result<std::string> parse_host_pattern(std::string_view text) {
  if (text.find('*') == std::string_view::npos) return parse_host(text);
  std::string pattern = canonical_host(text);
  if (pattern.starts_with("*.") && is_host_name(pattern.substr(2))) return pattern;
  return fail("{} is not a wildcard; a star stands for the whole first label, as in \"*.example.com\"",
              quote(text));
}

Result<std::string> parse_host_field(std::string_view text) {
  constexpr std::string_view kAuthority = "abcdefghijklmnopqrstuvwxyz0123456789-._:[]";
  if (to_lower(text).find_first_not_of(kAuthority) == std::string::npos) return std::string(text);
  return fail("{} is not a host; write NAME or NAME:PORT", quote(text));
}

Result<ServerAddress> parse_server_address(std::string_view text) {
  if (text.starts_with(kUnixScheme)) return parse_unix_path(text);
  const auto parts = split_port(text);
  if (!parts) return tl::unexpected(parts.error());
  if (parts->port == 0) return fail("{} has port 0; write the port that the server listens on", quote(text));
  if (parts->name.empty())
    return fail("{} has no host; write 127.0.0.1{} for this machine", quote(text), text);
  if (const auto ip = IpAddress::parse(parts->name)) return Endpoint{*ip, parts->port};
  return parse_host(parts->name).map([&](std::string name) -> ServerAddress {
    return HostName{std::move(name), parts->port};
  });
}

std::string format_server_address(const ServerAddress& address) {
  if (const auto* host = std::get_if<HostName>(&address)) return fmt::format("{}:{}", host->name, host->port);
  return to_string(std::get<SocketAddress>(address));
}

Result<ListenAddress> ListenAddress::parse(std::string_view text) {
  if (text.starts_with(kUnixScheme)) {
    return parse_unix_path(text).map([](SocketAddress path) { return ListenAddress{std::move(path)}; });
  }
  if (parse_number<uint16_t>(text))
    return fail("{0} is only a port; write \":{0}\" to listen on every address", text);
  const auto parts = split_port(text);
  if (!parts) return tl::unexpected(parts.error());
  if (parts->name.empty()) return ListenAddress{Endpoint{{}, parts->port}, /*both_families=*/true};
  const auto ip =
      IpAddress::parse(equals_ignoring_case(parts->name, "localhost") ? "127.0.0.1" : parts->name);
  if (!ip)
    return fail("{} is not an IP address; write one, or \":{}\" to listen on every address",
                quote(parts->name), parts->port);
  return ListenAddress{Endpoint{*ip, parts->port}};
}

std::string ListenAddress::to_string() const {
  return both_families ? fmt::format(":{}", std::get<Endpoint>(address).port) : twostep::to_string(address);
}

bool overlap(const ListenAddress& a, const ListenAddress& b) {
  const auto* x = std::get_if<Endpoint>(&a.address);
  const auto* y = std::get_if<Endpoint>(&b.address);
  if (x == nullptr || y == nullptr) return a.address == b.address;
  if (x->port != y->port || x->port == 0) return false;
  if (a.both_families || b.both_families) return true;
  return x->ip.is_v4() == y->ip.is_v4() && (x->ip == y->ip || is_wildcard(x->ip) || is_wildcard(y->ip));
}

}  // namespace twostep::config
