#include "tls/cert/directory.h"

#include <algorithm>
#include <climits>

#include "base/file.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kSuffix = ".pem";
constexpr size_t kLoaderThreads = 4;
constexpr size_t kMaxWaiters = 16'384;
constexpr size_t kRememberedMisses = 32'768;

/// Only such a name becomes part of a path. Without a slash or a NUL it cannot leave the folder.
bool is_file_name(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name.size() + kSuffix.size() <= NAME_MAX && !name.starts_with('.') &&
         std::ranges::all_of(name, allowed);
}

/// Null if there is no such file. One that is there but out of reach is an error worth a log line.
Result<CredentialPtr> load_if_present(const std::string& path, FileRole role, WallTime now,
                                      std::vector<std::string>& warnings) {
  if (FileStamp::of(path).exists()) {
    return Credential::load({.cert = path, .role = role}, now, warnings);
  }
  if (is_absent(path)) return nullptr;
  return fail("{} is not a regular file, or this user may not enter its folder", path);
}

}  // namespace

void CertificateDirectory::begin_epoch() {
  const std::scoped_lock lock(mutex_);
  ++epoch_;
}

CertificateDirectory::CertificateDirectory(std::string path, size_t cache_size, FileRole role)
    : path_(path.ends_with('/') ? std::move(path) : path + '/'),
      role_(role),
      sites_(std::max<size_t>(cache_size, 1)),
      misses_(kRememberedMisses),
      loaders_(kLoaderThreads, kMaxWaiters) {}

Lookup CertificateDirectory::find(std::string_view name, WallTime now, const std::function<void()>& wake) {
  Lookup lookup;
  const std::scoped_lock lock(mutex_);
  if (!recall(name, now, lookup.credential)) {
    lookup.status = start_loading(name, now, wake) ? Lookup::Status::kLoading : Lookup::Status::kUnavailable;
  }
  return lookup;
}

bool CertificateDirectory::holds(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  return sites_.peek(name) != nullptr;
}

bool CertificateDirectory::recall(std::string_view name, WallTime now, CredentialPtr& credential) {
  if (!is_file_name(name)) return true;
  if (const Site* site = sites_.use(name)) {
    if (site->epoch != epoch_) return false;
    credential = site->credential;
    return true;
  }
  const Miss* miss = misses_.use(name);
  return miss != nullptr && miss->epoch == epoch_ && std::chrono::abs(now - miss->time) < kMissLifetime;
}

void CertificateDirectory::add_site(const std::string& name, const CredentialPtr& credential,
                                    uint64_t epoch) {
  remove_site(name);
  if (const std::string* victim = sites_.next_victim()) remove_site(*victim);
  sites_.put(
      name,
      {.credential = credential, .epoch = epoch, .place = refresh_queue_.insert(refresh_queue_.end(), name)});
  note_added(credential);
}

void CertificateDirectory::remove_site(std::string_view name) {
  const Site* site = sites_.peek(name);
  if (site == nullptr) return;
  note_removed(site->credential);
  refresh_queue_.erase(site->place);
  sites_.erase(name);
}

void CertificateDirectory::note_added(const CredentialPtr& credential) {
  expiries_.emplace(credential->chain_expiry(), credential.get());
  changes_.added.insert(credential);
}

void CertificateDirectory::note_removed(const CredentialPtr& credential) {
  expiries_.erase({credential->chain_expiry(), credential.get()});
  if (changes_.added.erase(credential) == 0) changes_.removed.insert(credential);
}

bool CertificateDirectory::start_loading(std::string_view name, WallTime now,
                                         const std::function<void()>& wake) {
  if (waiter_count_ == kMaxWaiters) return false;
  const auto [entry, first] = waiters_.try_emplace(std::string(name));
  const auto job = [this, name = entry->first, now, began = Clock::now()] {
    load(name, now, began);
    wake_waiters(name);
  };
  if (first && !loaders_.submit(job)) {
    waiters_.erase(entry);
    return false;
  }
  entry->second.push_back(wake);
  ++waiter_count_;
  return true;
}

CredentialPtr CertificateDirectory::load(const std::string& name, WallTime asked, Instant began) {
  std::unique_lock lock(mutex_);
  const uint64_t epoch = epoch_;
  lock.unlock();

  // A site from an earlier epoch stays, with its staple, unless its file has changed.
  recheck(name, asked);
  lock.lock();
  if (Site* site = sites_.peek(name)) {
    site->epoch = epoch;
    return site->credential;
  }
  lock.unlock();

  std::vector<std::string> problems;
  const Result<CredentialPtr> loaded =
      load_if_present(fmt::format("{}{}{}", path_, name, kSuffix), role_, asked, problems);
  if (!loaded) problems.push_back(loaded.error());
  warn(problems);

  CredentialPtr credential = loaded.value_or(nullptr);
  lock.lock();
  if (credential != nullptr) {
    ++counts_.loaded;
    add_site(name, credential, epoch);
    misses_.erase(name);
  } else {
    ++(loaded ? counts_.missing : counts_.failed);
    // Dated now, or after a slow disk the waiters would find it expired and wait again.
    misses_.put(name, {asked + (Clock::now() - began), epoch});
  }
  return credential;
}

void CertificateDirectory::wake_waiters(const std::string& name) {
  std::unique_lock lock(mutex_);
  const auto waiting = waiters_.extract(name);
  waiter_count_ -= waiting.mapped().size();
  lock.unlock();
  for (const std::function<void()>& wake : waiting.mapped()) wake();
}

void CertificateDirectory::refresh(WallTime now) {
  for (size_t left = std::min(counts().cached, kFilesPerRefresh); left > 0; --left) {
    std::unique_lock lock(mutex_);
    if (refresh_queue_.empty()) return;
    const std::string name = refresh_queue_.front();
    refresh_queue_.splice(refresh_queue_.end(), refresh_queue_, refresh_queue_.begin());
    lock.unlock();
    recheck(name, now);
  }
}

void CertificateDirectory::recheck(const std::string& name, WallTime now) {
  std::unique_lock lock(mutex_);
  Site* site = sites_.peek(name);
  if (site == nullptr) return;
  const CredentialPtr old = site->credential;
  lock.unlock();

  std::vector<std::string> problems;
  const Result<CredentialPtr> renewed = old->renewed(now, problems);
  if (renewed && *renewed == nullptr) return;
  const bool removed = !renewed && is_absent(old->files().cert);

  lock.lock();
  site = sites_.peek(name);
  if (site == nullptr || site->credential != old) return;
  if (removed) {
    remove_site(name);
  } else if (renewed) {
    note_removed(old);
    note_added(*renewed);
    site->credential = *renewed;
    site->complaint.clear();
  } else if (site->complaint != renewed.error()) {
    site->complaint = renewed.error();
    problems.push_back(renewed.error());
  } else {
    problems.clear();
  }
  lock.unlock();
  warn(problems);
}

void CertificateDirectory::warn(const std::vector<std::string>& problems) {
  const std::scoped_lock lock(log_mutex_);
  for (const std::string& problem : problems) {
    log_.write(Clock::now(), log::Level::kWarning, "trouble in the certificate directory",
               {{"cause", problem}});
  }
}

CertificateDirectory::Counts CertificateDirectory::counts() const {
  const std::scoped_lock lock(mutex_);
  Counts counts = counts_;
  counts.cached = expiries_.size();
  if (expiries_.empty()) return counts;
  const auto& [date, credential] = *expiries_.begin();
  const std::string& file = credential->files().cert;
  counts.first_expiry = {date, file.substr(path_.size(), file.size() - path_.size() - kSuffix.size())};
  return counts;
}

CertificateDirectory::Changes CertificateDirectory::take_changes() {
  std::unique_lock lock(mutex_);
  Changes changes = std::exchange(changes_, {});
  lock.unlock();
  for (const CredentialPtr& credential : changes.removed) reported_.erase(credential);
  reported_.insert(changes.added.begin(), changes.added.end());
  return changes;
}

}  // namespace twostep::tls
