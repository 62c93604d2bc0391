#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tls/policy/suite.h"

namespace twostep::tls {

/// Suites that the server likes equally, so that the client's hardware decides among them.
using SuiteGroup = std::vector<const Suite*>;

/// Whether `group` holds both AES-GCM and ChaCha20-Poly1305.
bool mixes_families(const SuiteGroup& group);

/// Groups of suites of one version, best first. No group is empty and no suite appears twice.
struct CipherList {
  std::vector<SuiteGroup> groups;

  static CipherList defaults(Version version);

  bool empty() const { return groups.empty(); }
  bool contains(const Suite& suite) const;

  /// As "[A|B]:C", which parses back to the same list.
  std::string to_string() const;

  bool operator==(const CipherList&) const = default;
};

/// One entry of a YAML list: text in the string syntax, or a nested list, which is one group.
using CipherItem = std::variant<std::string, std::vector<std::string>>;

struct ParsedCiphers {
  struct Remark {
    size_t item = 0;  // The entry that it is about; 0 for a string or for the whole list.
    std::string text;
  };

  CipherList list;
  /// The TLS 1.3 suites named in a TLS 1.2 list. If any, they stand in for an absent `ciphers_tls13`.
  CipherList tls13;
  std::vector<Remark> errors;  // The lists are valid only if there are none.
  std::vector<Remark> warnings;
};

/// Reads a list as people paste it: OpenSSL and IANA names in any case, aliases, operators and brackets.
ParsedCiphers parse_ciphers(std::string_view text, Version version);
ParsedCiphers parse_ciphers(std::span<const CipherItem> items, Version version);

}  // namespace twostep::tls
