#include "tls/cert/store.h"

#include <algorithm>

#include "base/host_map.h"
#include "base/text.h"
#include "tls/cert/directory.h"
#include "tls/cert/renewal.h"

namespace twostep::tls {
namespace {

using Lookup = CertificateDirectory::Lookup;

/// Collects tiers in order of preference, and holds expired credentials back until the end.
class Ranking {
 public:
  explicit Ranking(WallTime now) : now_(now) {}

  void add(const Tier* tier) {
    if (tier == nullptr) return;
    Tier valid, expired;
    for (const CredentialPtr& credential : *tier)
      (credential->valid_at(now_) ? valid : expired).push_back(credential);
    if (!valid.empty()) valid_.push_back(std::move(valid));
    if (!expired.empty()) expired_.push_back(std::move(expired));
  }

  bool has_valid() const { return !valid_.empty(); }
  bool empty() const { return valid_.empty() && expired_.empty(); }

  Candidates finish() {
    std::ranges::move(expired_, std::back_inserter(valid_));
    return std::move(valid_);
  }

 private:
  WallTime now_;
  Candidates valid_;
  Candidates expired_;
};

/// Keeps the configured order, except that RSA, whose signatures cost most, goes last.
void add_to_tier(Tier& tier, const CredentialPtr& credential) {
  const auto is_rsa = [](const CredentialPtr& other) { return other->key_type() == KeyType::kRsa; };
  if (std::ranges::count(tier, credential) > 0) return;
  tier.insert(is_rsa(credential) ? tier.end() : std::ranges::find_if(tier, is_rsa), credential);
}

/// Whether `other` is for the same site as `first`, with another key or other dates.
bool is_twin(const Credential& first, const Credential& other) {
  return std::ranges::is_permutation(first.names(), other.names()) ||
         (!first.names().empty() && !other.names().empty() && first.names().front() == other.names().front());
}

/// The name of the directory's wildcard for `host`; empty if there can be none.
std::string wildcard_name(std::string_view host) {
  const size_t dot = host.find('.');
  return dot == 0 || dot == std::string_view::npos ? std::string() : fmt::format("_{}", host.substr(dot));
}

}  // namespace

struct CertificateStore::Index {
  explicit Index(std::vector<CredentialPtr> configured) : credentials(std::move(configured)) {
    for (const CredentialPtr& credential : credentials) {
      for (const std::string& name : credential->names()) add_to_tier(by_name[name], credential);
      if (is_twin(*credentials.front(), *credential)) add_to_tier(fallback, credential);
    }
  }

  std::vector<CredentialPtr> credentials;
  HostMap<Tier> by_name;
  Tier fallback;
};

CertificateStore::CertificateStore(std::vector<CredentialPtr> credentials,
                                   std::shared_ptr<CertificateDirectory> directory)
    : index_(std::make_shared<const Index>(std::move(credentials))),
      complaints_(index_->credentials.size()),
      directory_(std::move(directory)) {}

CertificateStore::~CertificateStore() = default;

std::shared_ptr<const CertificateStore::Index> CertificateStore::index() const {
  const std::scoped_lock lock(mutex_);
  return index_;
}

std::optional<Candidates> CertificateStore::find(std::string_view host, WallTime now,
                                                 const std::function<void()>& wake) {
  const std::shared_ptr<const Index> configured = index();
  Ranking ranking(now);
  bool overloaded = false;
  for (const bool exact : {true, false}) {
    ranking.add(exact ? configured->by_name.find_exact(host) : configured->by_name.find_wildcard(host));
    if (directory_ == nullptr || ranking.has_valid()) continue;
    const Lookup lookup = directory_->find(exact ? std::string(host) : wildcard_name(host), now, wake);
    if (lookup.status == Lookup::Status::kLoading) return std::nullopt;
    overloaded |= lookup.status == Lookup::Status::kOverloaded;
    if (lookup.credential == nullptr) continue;
    const Tier alone = {lookup.credential};
    ranking.add(&alone);
  }
  // A site whose file could not be read in time is refused, rather than shown another site's certificate.
  if (ranking.empty() && !overloaded) ranking.add(&configured->fallback);
  return ranking.finish();
}

std::vector<CredentialPtr> CertificateStore::configured() const { return index()->credentials; }

void CertificateStore::refresh(WallTime now) {
  std::vector<CredentialPtr> credentials = configured();
  std::vector<CredentialPtr> fresh;
  for (size_t i = 0; i < credentials.size(); ++i) {
    const CredentialPtr renewed = renew_and_log(*credentials[i], now, complaints_[i]);
    if (renewed != nullptr) fresh.push_back(credentials[i] = renewed);
  }
  if (!fresh.empty()) {
    auto next = std::make_shared<const Index>(std::move(credentials));
    const std::scoped_lock lock(mutex_);
    index_.swap(next);
  }
  for (const CredentialPtr& credential : fresh) log_renewal(*credential);
  if (directory_ != nullptr) directory_->refresh(now);
}

}  // namespace twostep::tls
