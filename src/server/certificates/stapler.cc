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

void Stapler::track(const std::vector<tls::CredentialPtr>& credentials) {
  for (auto& [leaf, subject] : subjects_) subject.holders.clear();
  for (const tls::CredentialPtr& credential : credentials) {
    if (!fetches_for(*credential)) continue;
    Subject& subject = subjects_[as_text(credential->leaf())];
    if (subject.first == nullptr) subject.first = credential;
    subject.holders.push_back(credential);
    credential->set_staple(subject.staple);
  }
  std::erase_if(subjects_, [](const auto& entry) { return entry.second.holders.empty(); });
  start_due_fetches();
}

void Stapler::start_due_fetches() {
  size_t running = 0;
  std::vector<Subject*> due;
  for (auto& [leaf, subject] : subjects_) {
    if (subject.fetch) {
      ++running;
    } else if (subject.due <= loop_.now()) {
      due.push_back(&subject);
    }
  }
  // The longest overdue go first, so that retries for a dead responder cannot starve the rest.
  const size_t count = std::min(due.size(), kMaxFetches - running);
  std::ranges::partial_sort(due, due.begin() + static_cast<ptrdiff_t>(count), {}, &Subject::due);
  due.resize(count);
  for (Subject* subject : due) start_fetch(*subject, ocsp_get_or_post(*subject->first));
}

void Stapler::start_fetch(Subject& subject, upstream::HttpClient::Request request) {
  auto done = [this, &subject, method = request.method](Result<upstream::HttpClient::Answer> answer) {
    subject.fetch.reset();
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
  subject.due = loop_.now() + std::clamp(remaining / 2, kShortestPause, kLongestPause);
}

void Stapler::back_off(Subject& subject, const std::string& problem, log::Level level) {
  constexpr unsigned kMaxDoublings = 16;
  ++counts_.failed;
  const std::chrono::seconds doubled = kShortestPause * (1 << std::min(subject.failures++, kMaxDoublings));
  subject.due = loop_.now() + std::min(doubled, kLongestBackoff);
  if (std::exchange(subject.complaint, problem) == problem) return;
  log_.write(
      loop_.now(), level, "no OCSP response to staple",
      {{"file", subject.first->files().cert}, {"responder", subject.first->responder()}, {"cause", problem}});
}

}  // namespace twostep::server
