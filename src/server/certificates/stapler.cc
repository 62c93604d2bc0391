#include "server/certificates/stapler.h"

#include <algorithm>
#include <tuple>

#include "server/certificates/ocsp_query.h"

namespace twostep::server {
namespace {

constexpr size_t kMaxFetches = 16;
constexpr std::chrono::seconds kShortestPause(1);
constexpr std::chrono::seconds kLongestBackoff = std::chrono::minutes(15);
/// However long a response lasts, a revocation is noticed within this time.
constexpr std::chrono::seconds kLongestPause = std::chrono::hours(12);

Result<std::string> body_of(Result<upstream::HttpClient::Answer> answer) {
  if (!answer) return tl::unexpected(answer.error());
  if (answer->head.status != 200) return fail("it answered with HTTP status {}", answer->head.status);
  return std::move(answer->body);
}

}  // namespace

bool Stapler::fetches_for(const tls::Credential& credential) {
  return !credential.responder().empty() && !credential.issuer().empty() &&
         credential.files().ocsp_file.empty();
}

Stapler::Stapler(net::Loop& loop) : loop_(loop), client_(loop, kMaxFetches) {}

void Stapler::add(const tls::CredentialSet& credentials) {
  for (const tls::CredentialPtr& credential : credentials) {
    if (!fetches_for(*credential)) continue;
    Subject& subject = subjects_[as_text(credential->leaf())];
    if (subject.first == nullptr) {
      subject.first = credential;
      schedule(subject, Instant{});
    }
    subject.holders.insert(credential);
    credential->set_staple(subject.staple);
  }
}

void Stapler::remove(const tls::CredentialSet& credentials) {
  for (const tls::CredentialPtr& credential : credentials) {
    if (!fetches_for(*credential)) continue;
    const auto found = subjects_.find(as_text(credential->leaf()));
    Subject& subject = found->second;
    subject.holders.erase(subject.holders.find(credential));
    if (!subject.holders.empty()) continue;
    waiting_.erase({subject.due, &subject});
    subjects_.erase(found);
  }
}

void Stapler::schedule(Subject& subject, Instant due) {
  subject.due = due;
  waiting_.emplace(due, &subject);
}

void Stapler::start_due_fetches() {
  // The longest overdue go first, so that retries for a dead responder cannot starve the rest.
  while (!waiting_.empty() && waiting_.begin()->first <= loop_.now() &&
         subjects_.size() - waiting_.size() < kMaxFetches) {
    Subject& subject = *waiting_.extract(waiting_.begin()).value().second;
    start_fetch(subject, ocsp_get_or_post(*subject.first));
  }
}

void Stapler::start_fetch(Subject& subject, upstream::HttpClient::Request request) {
  auto done = [this, &subject, method = request.method](Result<upstream::HttpClient::Answer> answer) {
    subject.fetch.cancel();
    on_fetched(subject, method, body_of(std::move(answer)));
    start_due_fetches();
  };
  request.first_address = subject.failures;
  subject.fetch = client_.send(std::move(request), std::move(done));
}

tls::OcspVerdict Stapler::Subject::judge(const Result<std::string>& body, WallTime now) const {
  if (!body) return {.problem = body.error()};
  tls::OcspVerdict verdict = tls::check_ocsp_response(*first, as_bytes(*body), now);
  // Responses come over plain HTTP and without a nonce, so old ones can be replayed. A revocation wins a tie.
  if (verdict.is_decisive() && std::tie(verdict.this_update, verdict.revoked) < std::tie(decided, revoked)) {
    return {.problem = "it is superseded by a response that came earlier"};
  }
  return verdict;
}

void Stapler::on_fetched(Subject& subject, std::string_view method, const Result<std::string>& body) {
  const WallTime now = WallClock::now();
  tls::OcspVerdict verdict = subject.judge(body, now);
  const std::string get_problem = std::exchange(subject.get_problem, {});
  if (verdict.is_decisive()) {
    subject.decided = verdict.this_update;
    subject.revoked = verdict.revoked;
    subject.staple = verdict.staple;
    for (const tls::CredentialPtr& holder : subject.holders) holder->set_staple(subject.staple);
  } else if (method == "GET") {
    // Responders that take only POST refuse a GET in every way, from a closed connection to a web page.
    subject.get_problem = verdict.problem;
    return start_fetch(subject, ocsp_post(*subject.first));
  } else if (!get_problem.empty() && get_problem != verdict.problem) {
    verdict.problem = fmt::format("GET: {}; POST: {}", get_problem, verdict.problem);
  }
  if (verdict.staple == nullptr) {
    return back_off(subject, verdict.problem, verdict.revoked ? log::Level::kError : log::Level::kWarning);
  }
  ++counts_.succeeded;
  subject.failures = 0;
  subject.complaint.clear();
  const std::chrono::seconds remaining = verdict.staple->next_update - tls::to_date(now);
  schedule(subject, loop_.now() + std::clamp(remaining / 2, kShortestPause, kLongestPause));
}

void Stapler::back_off(Subject& subject, const std::string& problem, log::Level level) {
  constexpr unsigned kMaxDoublings = 16;
  ++counts_.failed;
  const std::chrono::seconds doubled = kShortestPause * (1 << std::min(subject.failures++, kMaxDoublings));
  schedule(subject, loop_.now() + std::min(doubled, kLongestBackoff));
  if (std::exchange(subject.complaint, problem) == problem) return;
  log_.write(
      loop_.now(), level, "no OCSP response to staple",
      {{"file", subject.first->files().cert}, {"responder", subject.first->responder()}, {"cause", problem}});
}

}  // namespace twostep::server
