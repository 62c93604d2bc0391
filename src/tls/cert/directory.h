#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/background.h"
#include "base/host_map.h"
#include "base/log.h"
#include "base/lru_cache.h"
#include "base/time.h"
#include "tls/cert/credential.h"

namespace twostep::tls {

/// A folder of NAME.pem files, each read on first use. It is never listed, so its size costs nothing.
/// Thread-safe.
class CertificateDirectory {
 public:
  /// How long a missing or unusable file is not looked for again.
  static constexpr std::chrono::seconds kMissLifetime{2};
  /// How many loaded files one `refresh` looks at.
  static constexpr size_t kFilesPerRefresh = 2000;

  struct Lookup {
    enum class Status : uint8_t { kKnown, kLoading, kOverloaded };

    Status status = Status::kKnown;
    CredentialPtr credential;  // Null if there is none, or it is not known yet.
  };

  struct Counts {
    uint64_t loaded = 0;
    uint64_t missing = 0;
    uint64_t failed = 0;
  };

  CertificateDirectory(std::string path, size_t cache_size);

  /// For a reload: each name's file is looked at again before the name is next answered for.
  void begin_epoch();

  /// Answers from memory. `name` is a canonical host, with "_" for a wildcard's label, and may be anything
  /// that a client sent. On `kLoading`, `wake` is called once on another thread.
  Lookup find(std::string_view name, WallTime now, const std::function<void()>& wake);

  /// Reads the file on this thread if need be.
  CredentialPtr find_blocking(std::string_view name, WallTime now);

  /// Takes up changes to the next `kFilesPerRefresh` loaded files. Blocks; for one thread at a time.
  void refresh(WallTime now);

  const std::string& path() const { return path_; }
  std::vector<CredentialPtr> cached() const;
  /// How first reads have ended so far.
  Counts counts() const;

 private:
  struct Site {
    CredentialPtr credential;
    uint64_t epoch = 0;     // In which its file was last looked at for a client.
    std::string complaint;  // Why its changed file did not load.
  };

  /// These two need the lock.
  bool recall(std::string_view name, WallTime now, CredentialPtr& credential);
  bool start_loading(std::string_view name, WallTime now, const std::function<void()>& wake);

  CredentialPtr load(const std::string& name, WallTime asked, Instant began);
  void wake_waiters(const std::string& name);
  void recheck(const std::string& name, WallTime now);
  void warn(const std::vector<std::string>& problems);

  const std::string path_;

  mutable std::mutex mutex_;
  LruCache<Site> sites_;
  LruCache<WallTime> misses_;  // Kept apart, so that made-up names cannot push out real ones.
  StringMap<std::vector<std::function<void()>>> waiters_;
  size_t waiter_count_ = 0;
  uint64_t epoch_ = 0;  // Counts reloads.
  Counts counts_;

  std::mutex log_mutex_;
  log::Throttle log_;

  std::vector<std::string> unchecked_;  // What `refresh` has yet to look at in this round.
  Background loaders_;                  // Last, so that its jobs end before the rest does.
};

}  // namespace twostep::tls
