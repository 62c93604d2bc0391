#include "census/rulebook.h"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/siphash.h>

#include "config/tls_settings.h"

namespace twostep::census {
namespace {

template <typename Words>
Digest digest_of(const Words& words) {
  constexpr uint64_t kPublicKey[2] = {};  // Only the operator chooses the words.
  const std::string text = fmt::format("{}", fmt::join(words, " "));
  return SIPHASH_24(kPublicKey, as_bytes(text).data(), text.size());
}

template <typename Word>
Digest digest_of_set(std::vector<Word> words) {
  std::ranges::sort(words);
  return digest_of(words);
}

Digest digest_of_conditions(const tls::LeaningRule& rule) {
  std::vector<std::string> words = rule.names;
  for (const Network& network : rule.networks) words.push_back("network=" + network.to_string());
  for (const tls::Fingerprint& fingerprint : rule.fingerprints)
    words.push_back(fmt::format("fingerprint={}", fingerprint.text()));
  return digest_of_set(std::move(words));
}

/// It covers which names get which kinds of key, and so outlasts renewals.
Digest digest_of_certificates(const config::CertificateSettings& certificates) {
  std::vector<std::string> words = {"directory=" + certificates.directory};
  for (const tls::CredentialPtr& credential : certificates.credentials)
    words.push_back(fmt::format("{}={}", name(kind_of(*credential)), fmt::join(credential->names(), ",")));
  if (const auto& acme = certificates.acme)
    words.push_back(fmt::format("acme={},{}", digest_of_set(acme->names), acme->ask));
  return digest_of(words);
}

std::optional<size_t> position_of(Digest digest, const std::vector<Digest>& digests) {
  const auto found = std::ranges::find(digests, digest);
  return found == digests.end() ? std::nullopt : std::optional<size_t>(found - digests.begin());
}

void forget_authorities(tls::Policy& policy) {
  if (policy.client_auth) policy.client_auth->trust = nullptr;
}

}  // namespace

Rulebook::Rulebook(const config::Listener& listener)
    : listener_(listener.name),
      options_(listener.tls->server_options(listener.alpn)),
      has_http3_(listener.http3.has_value()) {
  forget_authorities(options_.policy);
  for (tls::HostPolicy& host : options_.hosts) {
    forget_authorities(host.policy);
    hosts_.push_back(digest_of_set(host.names));
  }
  for (const tls::LeaningRule& rule : options_.leanings) leanings_.push_back(digest_of_conditions(rule));
  edition_ = {digest_of_set(hosts_), digest_of(leanings_),
              digest_of_certificates(*listener.tls->certificates)};
}

std::optional<size_t> Rulebook::find_host(Digest digest) const { return position_of(digest, hosts_); }

std::optional<size_t> Rulebook::find_leaning(Digest digest) const { return position_of(digest, leanings_); }

tls::Terms Rulebook::terms_for(const tls::Offer& offer, const Standing& standing) const {
  tls::Terms terms = options_.terms_for(standing.host_entry);
  if (const auto entry = standing.leaning_entry) terms.ruling = {*entry, options_.leanings[*entry].leaning};
  terms.keys = standing.keys;
  if (!offer.is_quic()) {
    terms.protocols = options_.alpn.protocols;
  } else if (has_http3_) {
    terms.protocols = tls::Alpn::http3().protocols;
  }
  return terms;
}

}  // namespace twostep::census
