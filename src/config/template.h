#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace twostep::config {

/// Something that is known of a request, as the client sent it.
struct Variable {
  enum class Kind : uint8_t {
    kClientAddress,
    kClientPort,
    kHost,
    kMethod,
    kPath,
    kQuery,
    kTarget,
    kRequestId,
    kServerName,
    kProtocol,
    kTlsVersion,
    kTlsSuite,
    kTlsFingerprint,
    kClientSubject,
    kHeader,
  };

  /// In the order of the enumerators.
  static constexpr std::array<std::string_view, 15> kNames = {
      "client_address",  "client_port",    "host",        "method",   "path",        "query",
      "target",          "request_id",     "server_name", "protocol", "tls_version", "tls_suite",
      "tls_fingerprint", "client_subject", "header.NAME"};

  static Result<Variable> parse(std::string_view name);

  bool operator==(const Variable&) const = default;

  Kind kind = Kind::kHeader;
  std::string header;  // In lower case.
};

/// What must be kept of a request, because routing and rules may rewrite it before a variable is read.
struct Kept {
  void add(const Variable& variable);

  bool target = false;  // And the host.
  std::vector<std::string> fields;
};

/// Text with variables, written "${name}". How each one's value is escaped is settled here, by where it
/// stands.
struct Template {
  enum class Escape : uint8_t {
    kField,           // Only what could end a header's value.
    kUrl,             // It is a part of a URL already, so only what no URL may hold.
    kPath,            // The same, and it starts with a slash.
    kLastParameters,  // The same as `kUrl`, but if it is empty, the "?" or "&" before it goes too.
    kComponent,       // All that could mean something in a URL.
    kPortless,        // A host, to which the template adds a port or more labels.
  };

  struct Part {
    bool operator==(const Part&) const = default;

    std::string literal;
    std::optional<Variable> variable;  // After the literal.
    Escape escape = Escape::kField;
  };

  /// "$$" is one dollar sign. Any other that starts no variable is a mistake, or a habit from another server.
  static Result<Template> parse_field(std::string_view text);

  /// A path on this site, or an http or https URL. No value can lead it to a site that the template does not
  /// allow.
  static Result<Template> parse_url(std::string_view text);

  std::string_view literal_start() const { return parts.front().literal; }
  bool is_literal() const { return !parts.front().variable; }
  bool operator==(const Template&) const = default;

  std::string source;
  std::vector<Part> parts;  // Never empty. Only the last has no variable.
  bool is_url = false;
};

}  // namespace twostep::config
