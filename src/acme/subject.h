#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace twostep::acme {

/// What one certificate is for: a host name, or some IP addresses.
struct Subject {
  /// One for each host name, so that a name that fails holds up no other. A client that connects by address
  /// does not say which, so all addresses share one.
  static std::vector<Subject> from_names(std::span<const std::string> names);

  /// What logs and metrics call it.
  const std::string& label() const { return names.front(); }
  bool is_addresses() const;
  std::string file_stem() const;

  bool operator==(const Subject&) const = default;

  std::vector<std::string> names;  // Canonical, and never empty.
};

/// A short file name that stands for `name` alone. A host name of ordinary length stands for itself.
std::string file_stem(std::string_view name);

/// The server name under which an authority validates `name`. For an address, that of reverse DNS (RFC 8738
/// §6).
std::string validation_name(const std::string& name);

}  // namespace twostep::acme
