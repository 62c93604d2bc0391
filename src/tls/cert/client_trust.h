#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "tls/cert/file_watch.h"

namespace twostep::tls {

class CaBundle;
class CrlSet;

/// What clients' certificates are checked against: a `ca` file and perhaps a `crl` file, which it follows as
/// they change. Thread-safe.
class ClientTrust {
 public:
  /// Both files at one moment.
  struct Edition {
    std::shared_ptr<const CaBundle> ca;
    std::shared_ptr<const CrlSet> crl;  // Null without such a file.
    uint64_t id = 0;                    // No other edition in the process has it, and none has 0.
  };

  /// Without revocation.
  explicit ClientTrust(std::shared_ptr<const CaBundle> ca);

  /// Reads the lists in `crl_path`, and adds any trouble with them to `warnings`. Blocks.
  static Result<std::shared_ptr<ClientTrust>> load(std::shared_ptr<const CaBundle> ca,
                                                   const std::string& crl_path, WallTime now,
                                                   std::vector<std::string>& warnings);

  Edition current() const;
  /// `current().id`, without a lock or a write.
  uint64_t current_id() const { return current_id_.load(std::memory_order_relaxed); }

  /// The same for all that follow the same files.
  std::string name() const { return ca_file_.path() + '\0' + crl_file_.path(); }

  /// Takes up changed files, and logs any new trouble. Blocks; for one thread at a time.
  void refresh(WallTime now);

  /// For a reload, which takes the files as they are: logs which lists of `earlier` that loses. Slow.
  void log_lost_lists(const ClientTrust& earlier) const;

 private:
  void publish(Edition edition);
  /// The warnings that the last call did not return.
  std::vector<std::string> take_new_warnings(WallTime now);

  FileWatch ca_file_;
  FileWatch crl_file_;
  std::vector<std::string> standing_warnings_;  // Those that do not depend on the time.
  std::vector<std::string> given_warnings_;

  mutable std::mutex mutex_;
  Edition current_;
  std::atomic<uint64_t> current_id_ = 0;
};

}  // namespace twostep::tls
