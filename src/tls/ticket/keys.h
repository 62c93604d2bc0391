#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <openssl/base.h>

#include "base/bytes.h"
#include "base/file_stamp.h"
#include "base/result.h"
#include "base/time.h"
#include "tls/ticket/secret_file.h"

namespace twostep::tls {

struct TicketOptions {
  std::string secret_file;  // Empty for random keys, which never leave this process.
  std::chrono::seconds rotate = std::chrono::hours(6);  // At least a second.
};

/// Seals and opens session tickets under a key that changes every `rotate`. Thread-safe.
class TicketKeys {
 public:
  /// How far the clocks of a fleet may differ.
  static constexpr std::chrono::seconds kClockSkew = std::chrono::minutes(5);
  /// What sealing adds: the period, a nonce and a tag.
  static constexpr size_t kOverhead = 8 + 24 + 16;

  /// Blocks to read the secret file; the error names it.
  static Result<std::shared_ptr<TicketKeys>> create(const TicketOptions& options);

  TicketKeys(TicketOptions options, std::optional<TicketSecrets> secrets);

  /// Makes `context` issue and accept these tickets, sets their lifetime and turns its session cache off.
  /// This object must outlive the context's handshakes.
  void install(SSL_CTX* context);

  /// Two rotations, up to the week that RFC 8446 §4.6.1 allows.
  std::chrono::seconds lifetime() const;

  std::optional<std::vector<uint8_t>> seal(Bytes session, WallTime now);
  /// Absent for a ticket that is forged, foreign or too old.
  std::optional<std::vector<uint8_t>> open(Bytes ticket, WallTime now) const;

  /// Takes up a changed secret file and forgets random keys that no ticket needs any more. Blocks, and is
  /// called by one thread at a time.
  void refresh(WallTime now);

 private:
  uint64_t period_at(WallTime time) const;
  uint64_t oldest_period(WallTime now) const;
  TicketSecret sealing_secret(uint64_t period);
  std::vector<TicketSecret> opening_secrets(uint64_t period) const;

  const TicketOptions options_;
  FileStamp stamp_;        // Of the secret file as it was loaded.
  std::string complaint_;  // The last reason that the secret file did not load.

  mutable std::mutex mutex_;
  std::optional<TicketSecrets> fleet_;
  std::map<uint64_t, TicketSecret> random_;  // By period, when there is no secret file.
};

}  // namespace twostep::tls
