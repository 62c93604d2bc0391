#pragma once

#include <cstdint>

namespace twostep::tls {

/// What a file is read for. That decides which settings a message may advise.
enum class FileRole : uint8_t {
  kCredential,     // A `cert` or `key`, which may have a `passphrase_file`.
  kDirectorySite,  // In `certificate_directory`, where a file must hold all that it needs.
  kManaged,        // In the ACME storage. Its renewal is ours to see to, so it draws no warnings.
  kAuthorities,    // A `ca`, of which only the certificates count.
};

}  // namespace twostep::tls
