#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "base/result.h"
#include "config/config.h"

// How hosts and addresses are written. `ListenAddress::parse` is defined with these.
namespace twostep::config {

inline constexpr std::string_view kUnixScheme = "unix:";

using ServerAddress = decltype(Server::address);

/// Whether it is a host name that could be in a public certificate.
bool is_public_name(std::string_view name);

/// A host name or an IP address, made canonical.
Result<std::string> parse_host(std::string_view text);

/// The same, or "*.name".
Result<std::string> parse_host_pattern(std::string_view text);

/// The value of a Host field: a host, perhaps with a port.
Result<std::string> parse_host_field(std::string_view text);

/// "192.0.2.1:80", "[2001:db8::1]:80", "name:80" or "unix:/path".
Result<ServerAddress> parse_server_address(std::string_view text);
std::string format_server_address(const ServerAddress& address);

/// Whether binding one of them keeps the other from being bound.
bool overlap(const ListenAddress& a, const ListenAddress& b);

}  // namespace twostep::config
