#include "acme/serving/proofs.h"

#include "acme/storage/storage.h"
#include "base/background.h"

namespace twostep::acme {
namespace {

constexpr size_t kLargestProof = 16 << 10;
constexpr size_t kMostWaitingValidations = 1024;

/// Blocks.
tls::CredentialPtr read_validation(const std::vector<Storage>& storages, std::string_view name) {
  for (const Storage& storage : storages) {
    const auto credential = read_file(storage.proof_path(ChallengeType::kTlsAlpn, name), kLargestProof)
                                .and_then(tls::Credential::from_pem);
    if (credential) return *credential;
  }
  return nullptr;
}

}  // namespace

std::vector<std::string> http_proof_paths(const config::Config& config, std::string_view token) {
  std::vector<std::string> paths;
  paths.reserve(config.acme.size());
  for (const auto& settings : config.acme)
    paths.push_back(Storage(*settings).proof_path(ChallengeType::kHttp, token));
  return paths;
}

tls::FindValidation validation_finder(const config::Config& config, const config::Acme* own) {
  if (config.acme.empty()) return {};
  const auto storages = std::make_shared<std::vector<Storage>>();
  for (const auto& settings : config.acme)
    storages->emplace(settings.get() == own ? storages->begin() : storages->end(), *settings);
  return [storages](const std::string& name, const std::function<void()>& wake) {
    // One for the process, because a worker may be the last to hold a configuration, and must join no thread.
    static Background readers(/*threads=*/2, kMostWaitingValidations);
    const auto promise = std::make_shared<std::promise<tls::CredentialPtr>>();
    std::future<tls::CredentialPtr> future = promise->get_future();
    const bool queued = readers.submit([storages, name, wake, promise] {
      promise->set_value(read_validation(*storages, name));
      wake();
    });
    return queued ? std::move(future) : std::future<tls::CredentialPtr>();
  };
}

}  // namespace twostep::acme
