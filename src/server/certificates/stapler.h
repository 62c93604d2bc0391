#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/log.h"
#include "net/loop.h"
#include "tls/cert/credential.h"
#include "tls/cert/ocsp.h"
#include "upstream/http_client.h"

namespace twostep::server {

/// Keeps credentials supplied with fresh OCSP responses. No handshake ever waits for it.
class Stapler {
 public:
  struct Counts {
    int64_t succeeded = 0;
    int64_t failed = 0;
  };

  /// Whether the credential's staple is ours to fetch: it names a responder, has its issuer to check the
  /// answer with, and has no `ocsp_file`.
  static bool fetches_for(const tls::Credential& credential);

  explicit Stapler(net::Loop& loop);

  /// Looks after these until they are removed as often as they were added. A new credential for a known
  /// certificate gets its staple at once, so add it before removing the one that it replaces.
  void add(const tls::CredentialSet& credentials);
  void remove(const tls::CredentialSet& credentials);

  void start_due_fetches();

  Counts counts() const { return counts_; }

 private:
  /// One certificate, which several credentials may hold.
  struct Subject {
    /// Like `check_ocsp_response`, but also refuses a response older than the one that `decided`.
    tls::OcspVerdict judge(const Result<std::string>& body, WallTime now) const;

    tls::CredentialPtr first;  // Owns the bytes of the map's key.
    std::multiset<tls::CredentialPtr> holders;
    std::shared_ptr<const tls::Staple> staple;
    tls::Date decided = tls::Date::min();  // The newest thisUpdate of a "good" or "revoked" response.
    bool revoked = false;
    Instant due{};
    unsigned failures = 0;
    std::string complaint;
    std::string get_problem;  // While a POST is tried after a GET, what was wrong with the GET.
    net::Pending fetch;
  };

  void schedule(Subject& subject, Instant due);
  void start_fetch(Subject& subject, upstream::HttpClient::Request request);
  void on_fetched(Subject& subject, std::string_view method, const Result<std::string>& body);
  void back_off(Subject& subject, const std::string& problem, log::Level level);

  net::Loop& loop_;
  upstream::HttpClient client_;
  std::unordered_map<std::string_view, Subject> subjects_;  // By the leaf's DER.
  std::set<std::pair<Instant, Subject*>> waiting_;  // Those with no fetch running, by when one is due.
  Counts counts_;
  log::Throttle log_;
};

}  // namespace twostep::server
