#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/background.h"
#include "base/host_map.h"
#include "base/log.h"
#include "base/lru_cache.h"
#include "base/time.h"
#include "tls/cert/lookup.h"

namespace twostep::tls {

/// A folder of NAME.pem files, each read on first use. It is never listed, so its size costs nothing.
/// Thread-safe. Handshakes take its lock, so nothing walks or copies the cache while holding that.
class CertificateDirectory {
 public:
  /// How long a missing or unusable file is not looked for again.
  static constexpr std::chrono::seconds kMissLifetime{2};
  /// How many loaded files one `refresh` looks at.
  static constexpr size_t kFilesPerRefresh = 2000;

  struct Expiry {
    Date date;         // Of the chain.
    std::string name;  // Of the file, without its suffix.

    auto operator<=>(const Expiry&) const = default;
  };

  struct Counts {
    // How first reads have ended so far.
    uint64_t loaded = 0;
    uint64_t missing = 0;
    uint64_t failed = 0;

    size_t cached = 0;
    std::optional<Expiry> first_expiry;  // Among those cached.
  };

  /// One that came and went in between is in neither set, so neither outgrows the cache.
  struct Changes {
    CredentialSet added;
    CredentialSet removed;
  };

  CertificateDirectory(std::string path, size_t cache_size, FileRole role = FileRole::kDirectorySite);

  /// For a reload: each name's file is looked at again before the name is next answered for.
  void begin_epoch();

  /// Answers from memory. `name` is a canonical host, with "_" for a wildcard's label, and may be anything
  /// that a client sent. On `kLoading`, `wake` is called once on another thread.
  Lookup find(std::string_view name, WallTime now, const std::function<void()>& wake);

  /// Whether a certificate for `name` is in memory.
  bool holds(std::string_view name);

  /// Takes up a file that is known to be new or changed. Blocks.
  void take_up(const std::string& name, WallTime now) { load(name, now, Clock::now()); }

  /// Takes up changes to the next `kFilesPerRefresh` loaded files. Blocks; for one thread at a time.
  void refresh(WallTime now);

  const std::string& path() const { return path_; }
  FileRole role() const { return role_; }
  size_t cache_size() const { return sites_.capacity(); }
  Counts counts() const;

  /// How the cache has changed since the last call, and the cache as of that call. Both are for one thread.
  Changes take_changes();
  const CredentialSet& reported() const { return reported_; }

 private:
  struct Site {
    CredentialPtr credential;
    uint64_t epoch = 0;                      // In which its file was last looked at for a client.
    std::string complaint;                   // Why its changed file did not load.
    std::list<std::string>::iterator place;  // In `refresh_queue_`.
  };

  struct Miss {
    WallTime time;
    uint64_t epoch = 0;
  };

  /// These six need the lock.
  void add_site(const std::string& name, const CredentialPtr& credential, uint64_t epoch);
  void remove_site(std::string_view name);
  void note_added(const CredentialPtr& credential);
  void note_removed(const CredentialPtr& credential);
  bool recall(std::string_view name, WallTime now, CredentialPtr& credential);
  bool start_loading(std::string_view name, WallTime now, const std::function<void()>& wake);

  CredentialPtr load(const std::string& name, WallTime asked, Instant began);
  void wake_waiters(const std::string& name);
  void recheck(const std::string& name, WallTime now);
  void warn(const std::vector<std::string>& problems);

  const std::string path_;
  const FileRole role_;

  mutable std::mutex mutex_;
  LruCache<Site> sites_;
  std::list<std::string> refresh_queue_;  // The sites' names; the one unchecked for longest is first.
  std::set<std::pair<Date, const Credential*>> expiries_;
  Changes changes_;
  LruCache<Miss> misses_;  // Kept apart, so that made-up names cannot push out real ones.
  StringMap<std::vector<std::function<void()>>> waiters_;
  size_t waiter_count_ = 0;
  uint64_t epoch_ = 0;  // Counts reloads.
  Counts counts_;

  std::mutex log_mutex_;
  log::Throttle log_;

  CredentialSet reported_;
  Background loaders_;  // Last, so that its jobs end before the rest does.
};

}  // namespace twostep::tls
