#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace twostep::tls {

/// What stands between a BEGIN line and its END line (RFC 7468).
struct PemBlock {
  /// Absent if the block is cut short or is not base64.
  std::optional<std::string> decode() const;
  /// The block as BoringSSL's own reader wants it.
  std::string to_text() const;

  std::string label;    // Such as "CERTIFICATE".
  std::string headers;  // The lines that tell how a key in OpenSSL's old format is encrypted.
  std::string base64;
  bool complete = false;
};

struct PemFile {
  std::vector<PemBlock> blocks;
  size_t damaged_line = 0;  // The first BEGIN or END line that lacks its partner; 0 if there is none.
};

/// For formats that are all ASCII: dropping the rest disposes of byte-order marks, no-break spaces and
/// UTF-16.
std::string only_ascii(std::string_view contents);

/// What `base64 -di` makes of `text`: characters outside the alphabet are skipped, and padding may end one
/// encoding before the next begins. Empty if that fails.
std::string decode_loose_base64(std::string_view text);

/// The blocks in a file, however an editor, a mail client or `cat` has treated the text around and in them.
/// Lines that start with `#` do not count.
PemFile split_pem(std::string_view contents);

}  // namespace twostep::tls
