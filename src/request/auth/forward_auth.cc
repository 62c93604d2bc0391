#include "request/auth/forward_auth.h"

#include "request/auth/question.h"
#include "request/context.h"
#include "request/responders/forward.h"
#include "request/routing/path.h"
#include "request/template.h"
#include "upstream/fetch.h"

namespace twostep::request {
namespace {

// Room for a sign-in page with its pictures inside.
constexpr size_t kLongestAuthBody = 256 << 10;

/// Whether the request's backend is one that the service's fields are meant for.
enum class Copying : uint8_t { kCopy, kWithhold };

void copy_fields(const http::Headers& from, std::string_view name, http::Headers& to) {
  for (const http::Field field : from) {
    if (field.is(name)) to.add({name, field.value, field.sensitive});
  }
}

/// One question to an auth service. It ends as deferred work, so that it is never destroyed within its fetch.
class AuthCheck final : public Subrequest, http::ResponseHandler, net::Deferred {
 public:
  AuthCheck(const config::Auth& auth, Copying copying, Context& context, Continuation& continuation)
      : auth_(auth),
        context_(context),
        continuation_(continuation),
        question_(make_question(auth, context)),
        fetch_(context.frontend->balancer(auth.upstream), context.services().reporter(), *this, question_,
               context.record.id),
        copying_(copying) {
    start_fetch(fetch_, context);
  }

  ~AuthCheck() override { fetch_.stop(); }

  void add_to(overload::Holding& holding) const override {
    holding.bytes += question_.headers.held_bytes() + fields_.held_bytes() + body_.capacity();
    fetch_.add_to(holding);
  }

  void give_way() override { fetch_.give_way(); }

  void time_out() override {
    if (fetch_.state() != upstream::Fetch::State::kConnected) return;
    fetch_.blame({upstream::Fault::kTimeout, "did not answer an auth check within timeouts.upstream",
                  upstream::Blame::kBackend});
  }

 private:
  enum class Ending : uint8_t { kAnswered, kFailed, kOverload, kClientLeft };

  bool grants() const { return status_ / 100 == 2; }

  void end(Ending ending) {
    ending_ = ending;
    fetch_.stop();
    context_.services().loop().defer(*this);
  }

  void write_head(http::Response& response) override {
    if (response.is_interim()) return;
    status_ = response.status;
    fields_ = std::move(response.headers);
  }

  void write_body(Bytes data) override {
    body_size_ += data.size();
    if (body_size_ <= kLongestAuthBody) {
      if (!grants()) body_.append(data);
      return;
    }
    // The verdict is in the head, and stands without the body.
    body_.clear();
    fields_.remove("content-encoding");
    end(Ending::kAnswered);
  }

  void write_end(http::Headers&) override { end(Ending::kAnswered); }
  size_t response_room() const override { return kLongestAuthBody; }
  void on_progress() override {}
  void on_overload() override { end(Ending::kOverload); }
  bool client_provoked_close() const override { return false; }

  void on_failure(uint16_t status) override {
    status_ = status;
    end(Ending::kFailed);
  }

  bool drop_if_client_left() override {
    if (!context_.connection.has_hung_up()) return false;
    end(Ending::kClientLeft);
    return true;
  }

  void run_deferred() override {
    switch (ending_) {
      case Ending::kAnswered: break;
      case Ending::kFailed:
        return continuation_.fail(Reply::error(status_, "the auth service did not answer"),
                                  Outcome::kBackendFailed);
      case Ending::kOverload: return continuation_.fail(Reply::overload(), Outcome::kOverload);
      case Ending::kClientLeft: return continuation_.abandon();
    }
    if (!grants()) return continuation_.resume(refusal());
    note_grant();
    continuation_.resume(std::nullopt);
  }

  void note_grant() {
    Grant& grant = context_.grant;
    copy_fields(fields_, "Set-Cookie", grant.cookies);
    if (copying_ == Copying::kWithhold) return;
    for (const std::string& name : auth_.copy_headers) {
      // The route's own service was asked first, and its word stands.
      if (!grant.fields.find(name)) copy_fields(fields_, name, grant.fields);
    }
  }

  Reply refusal() {
    // To a gRPC client, 401 means UNAUTHENTICATED and a redirect means nothing.
    if (status_ != 401 || !auth_.sign_in || context_.request.is_grpc())
      return {.status = status_, .headers = std::move(fields_), .body = std::string(as_text(body_.bytes()))};
    Reply redirect = Reply::redirect(expand(*auth_.sign_in, context_), 302);
    copy_fields(fields_, "Set-Cookie", redirect.headers);
    return redirect;
  }

  const config::Auth& auth_;
  Context& context_;
  Continuation& continuation_;
  const http::Request question_;
  upstream::Fetch fetch_;
  http::Headers fields_;  // These four are of the answer.
  Buffer body_;
  size_t body_size_ = 0;
  uint16_t status_ = 0;
  const Copying copying_;
  Ending ending_ = Ending::kFailed;
};

Verdict ask_service(const config::Auth& auth, Copying copying, Context& context, Continuation& continuation) {
  if (!settle_target(context.request.target)) return Reply::error(400, kAmbiguousPath);
  drop_stated_targets(context.request.headers);
  return std::make_unique<AuthCheck>(auth, copying, context, continuation);
}

}  // namespace

Verdict ForwardAuth::on_request(Context& context, Continuation& continuation) const {
  return ask_service(auth_, Copying::kCopy, context, continuation);
}

Verdict ForwardAuth::on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const {
  const config::Route& taken = *context.route;
  if (kind == Rival::Kind::kWholeBackend && taken.states_auth()) return Continue{};
  if (taken.auth && taken.auth->asks_same_as(auth_)) return Continue{};
  return ask_service(auth_, kind == Rival::Kind::kOtherBackend ? Copying::kWithhold : Copying::kCopy, context,
                     continuation);
}

}  // namespace twostep::request
