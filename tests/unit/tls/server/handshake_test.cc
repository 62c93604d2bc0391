#include "tls/server/handshake.h"

#include <filesystem>
#include <fstream>
#include <semaphore>

#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "tls/cert/authorities.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/test_crl.h"
#include "tls/cert/test_key.h"
#include "tls/ech/keys.h"
#include "tls/record/takeover.h"
#include "tls/server/client_auth.h"
#include "tls/server/fixture.h"
#include "tls/server/steering_proof.h"

namespace twostep::tls {
namespace {

using namespace fixture;
using namespace std::chrono_literals;
using namespace std::string_view_literals;
using enum HandshakeStatus;
using enum Version;

using Ticket = std::shared_ptr<SSL_SESSION>;

struct Client {
  Version version = kTls13;
  const char* name = "www.example.test";
  const char* ciphers = "ALL";
  const char* curves = "X25519:P-256";
  std::string_view alpn = "";  // As on the wire.
  CredentialPtr credential = nullptr;
  Ticket ticket = nullptr;
  bool trusts_server = true;
  Duration delay = {};  // How far the server's clock is ahead.
  std::string ech_configs = "";
};

/// BoringSSL's client and our server, joined in memory.
class Meeting {
 public:
  Meeting(const ServerContext& context, const Client& client)
      : now_(WallClock::now() + client.delay),
        server(context, metrics_, now_, [woken = woken_] { woken->release(); }) {
    SSL_CTX_set_session_cache_mode(client_context_.get(), SSL_SESS_CACHE_CLIENT);
    SSL_CTX_sess_set_new_cb(client_context_.get(), [](SSL* self, SSL_SESSION* session) {
      static_cast<Meeting*>(SSL_get_app_data(self))->ticket = Ticket(session, SSL_SESSION_free);
      return 1;
    });
    ssl.reset(SSL_new(client_context_.get()));
    configure(client);
    run();
  }

  /// The sum of the series whose labels include `label`, such as "reason=timeout".
  int64_t count(std::string_view family, std::string_view label) {
    metrics::Scrape scrape;
    registry_.add_to(scrape);
    int64_t sum = 0;
    for (const auto& [labels, sample] : scrape[family].series) {
      for (const auto& [name, value] : labels)
        sum += fmt::format("{}={}", name, value) == label ? sample.value : 0;
    }
    return sum;
  }

  /// "full", "resumed" or the reason of the failure.
  std::string outcome() {
    if (status != kDone) return std::string(name(server.failure_kind()));
    EXPECT_EQ(SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl.get())), server.session().suite_name());
    EXPECT_EQ(SSL_session_reused(ssl.get()) != 0, server.session().resumed);
    return server.session().resumed ? "resumed" : "full";
  }

 private:
  void configure(const Client& client) {
    SSL_set_app_data(ssl.get(), this);
    SSL_set_connect_state(ssl.get());
    SSL_set_max_proto_version(ssl.get(), client.version == kTls13 ? TLS1_3_VERSION : TLS1_2_VERSION);
    SSL_set_tlsext_host_name(ssl.get(), client.name);
    EXPECT_TRUE(SSL_set_strict_cipher_list(ssl.get(), client.ciphers));
    EXPECT_TRUE(SSL_set1_curves_list(ssl.get(), client.curves));
    EXPECT_EQ(SSL_set_alpn_protos(ssl.get(), as_bytes(client.alpn).data(),
                                  static_cast<unsigned>(client.alpn.size())),
              0);
    if (const Bytes configs = as_bytes(client.ech_configs); !configs.empty()) {
      EXPECT_TRUE(SSL_set1_ech_config_list(ssl.get(), configs.data(), configs.size()));
    }
    SSL_set_session(ssl.get(), client.ticket.get());
    SSL_set_custom_verify(ssl.get(), client.trusts_server ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                          [](SSL*, uint8_t*) { return ssl_verify_invalid; });
    if (client.credential != nullptr) {
      EXPECT_TRUE(client.credential->install(ssl.get(), now_));
    }
  }

  void run() {
    Buffer to_server;
    Buffer to_client;
    for (int flight = 0; flight < 9; ++flight) {
      // Reading drives the handshake, and then takes in the ticket or the alert.
      uint8_t byte = 0;
      use_buffers(ssl.get(), to_client, to_server);
      SSL_read(ssl.get(), &byte, 1);
      if (alert == 0 && ERR_peek_error() != 0)
        alert = ERR_GET_REASON(ERR_peek_error()) - SSL_AD_REASON_OFFSET;
      ERR_clear_error();
      if (status == kWaiting) woken_->acquire();
      status = server.advance(to_server, to_client, now_);
    }
  }

  metrics::Registry registry_;
  ListenerMetrics metrics_{registry_, "test"};
  WallTime now_;
  std::shared_ptr<std::counting_semaphore<>> woken_ = std::make_shared<std::counting_semaphore<>>(0);
  bssl::UniquePtr<SSL_CTX> client_context_{SSL_CTX_new(TLS_with_buffers_method())};

 public:
  bssl::UniquePtr<SSL> ssl;
  ServerHandshake server;
  HandshakeStatus status = kNeedInput;
  Ticket ticket;
  int alert = 0;  // As the client received it.
};

/// A client's certificate, which is its own authority.
struct User {
  explicit User(const char* name, std::chrono::seconds lifetime = 48h)
      : pem(make_self_signed(
            {.names = {name}, .not_before = WallClock::now() - 1h, .lifetime = lifetime + 1h})) {}

  PemPair pem;
  CredentialPtr credential = load(pem);
  std::shared_ptr<ClientTrust> ca = trust_in(pem.cert);
};

std::shared_ptr<const ServerContext> serve_only(const User& user, bool required = true) {
  ServerOptions options = options_with();
  options.policy.client_auth = ClientAuth{user.ca, required};
  return serve(options);
}

TEST(ServerHandshake, NegotiatesAndResumesEverySuite) {
  for (const Suite& suite : all_suites()) {
    SCOPED_TRACE(suite.name);
    ServerOptions options = options_with({ecdsa(), rsa()});
    (suite.version() == kTls13 ? options.policy.ciphers_tls13 : options.policy.ciphers).groups = {{&suite}};
    const auto context = serve(options);
    Meeting first(*context, {.version = suite.version()});
    EXPECT_EQ(first.outcome(), "full");
    EXPECT_EQ(first.server.session().choice.suite, &suite);
    EXPECT_NE(first.server.take_channel(), nullptr);
    Meeting second(*context, {.version = suite.version(), .ticket = first.ticket});
    EXPECT_EQ(second.outcome(), "resumed");
    EXPECT_EQ(second.count("twostep_handshakes_total", "resumed=true"), 1);
    EXPECT_EQ(second.count("twostep_cipher_choices_total", fmt::format("cipher={}", name(suite.bulk))), 1);
  }
}

TEST(ServerHandshake, SteeringSurvivesARetryWithATicketAndAClientCertificate) {
  const User user("alice");
  ServerOptions options = options_with();
  options.policy.ciphers_tls13 = ciphers("AES256", kTls13);
  options.policy.client_auth = ClientAuth{user.ca};
  options.key_exchanges = {KeyExchange::kP256};
  const auto context = serve(options);
  Meeting first(*context, {.credential = user.credential});
  Meeting second(*context, {.ticket = first.ticket});
  EXPECT_EQ(first.outcome() + second.outcome(), "fullresumed");
  EXPECT_TRUE(SSL_used_hello_retry_request(second.ssl.get()));
  EXPECT_EQ(second.server.session().suite_name(), "TLS_AES_256_GCM_SHA384");
  EXPECT_EQ(second.count("twostep_cipher_choices_total", "reason=server_order"), 1);
}

TEST(ServerHandshake, SteeringAndTicketsFollowTheInnerHelloThroughARetry) {
  const EchKeyFile keys = EchKeyFile::generate("public.example.test").value();
  ServerOptions options = options_with();
  options.ech_keys = std::make_shared<EchKeys>(keys);
  options.hosts = {{{"www.example.test"}, {.ciphers_tls13 = ciphers("AES256", kTls13)}}};
  options.key_exchanges = {KeyExchange::kP256};
  const auto context = serve(options);
  const std::string configs = keys.current().config_list();

  Meeting first(*context, {.ech_configs = configs});
  Meeting second(*context, {.ticket = first.ticket, .ech_configs = configs});
  EXPECT_EQ(first.outcome() + second.outcome(), "fullresumed");
  EXPECT_TRUE(SSL_ech_accepted(second.ssl.get()) && SSL_used_hello_retry_request(second.ssl.get()));
  EXPECT_EQ(second.server.session().suite_name(), "TLS_AES_256_GCM_SHA384");
  EXPECT_EQ(second.count("twostep_ech_hellos_total", "result=accepted"), 1);
  // The outer name is the same, but a ticket is for the inner one.
  EXPECT_EQ(Meeting(*context, {.name = "other.example.test", .ticket = first.ticket, .ech_configs = configs})
                .outcome(),
            "full");
}

TEST(ServerHandshake, AStaleEchKeyGetsTheCurrentOneUnderThePublicName) {
  const EchKeyFile oldest = EchKeyFile::generate("public.example.test").value();
  const EchKeyFile newest = oldest.rotated("public.example.test")->rotated("moved.example.test").value();
  ServerOptions options = options_with();
  options.ech_keys = std::make_shared<EchKeys>(newest);
  const auto context = serve(options);

  Meeting stale(*context, {.ech_configs = oldest.current().config_list()});
  EXPECT_EQ(stale.server.session().server_name, "public.example.test");
  ASSERT_EQ(stale.count("twostep_ech_hellos_total", "result=rejected"), 1);
  const uint8_t* configs = nullptr;
  size_t size = 0;
  SSL_get0_ech_retry_configs(stale.ssl.get(), &configs, &size);
  const std::string retry(as_text({configs, size}));
  EXPECT_EQ(retry, newest.current().config_list());

  Meeting retried(*context, {.ech_configs = retry});
  EXPECT_EQ(retried.outcome(), "full");
  EXPECT_EQ(retried.server.session().server_name, "www.example.test");
}

TEST(ServerHandshake, TheStartUpProofNoticesAServerThatIgnoresItsList) {
  const auto without_list = [](ServerOptions options) {
    options.policy = {};
    return ServerContext::create(std::move(options));
  };
  for (const TrialHello hello : {TrialHello::kPlain, TrialHello::kEncrypted}) {
    const Result<> proof = prove_steering(without_list, hello);
    ASSERT_FALSE(proof);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "did not end on", proof.error());
  }
}

TEST(ServerHandshake, TheStartUpProofNoticesAServerThatDoesNotDecrypt) {
  const auto without_keys = [](ServerOptions options) {
    options.ech_keys = nullptr;
    return ServerContext::create(std::move(options));
  };
  EXPECT_TRUE(prove_steering(without_keys, TrialHello::kPlain));
  EXPECT_FALSE(prove_steering(without_keys, TrialHello::kEncrypted));
}

TEST(ServerHandshake, SteersAfterWaitingForACertificate) {
  std::string folder = testing::TempDir() + "twostep-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const PemPair pem = make_self_signed({.names = {"late.test"}});
  std::ofstream(folder + "/late.test.pem") << pem.cert << pem.key;
  ServerOptions options = options_with({}, folder);
  options.policy.ciphers_tls13 = ciphers("AES256", kTls13);
  const auto context = serve(options);

  Meeting known(*context, {.name = "LATE.test."});
  EXPECT_EQ(known.outcome(), "full");
  EXPECT_EQ(known.server.session().server_name, "late.test");
  EXPECT_TRUE(known.server.session().certificate_covers("late.test"));
  EXPECT_FALSE(known.server.session().certificate_covers("other.test"));
  Meeting unknown(*context, {.name = "other.test"});
  EXPECT_EQ(unknown.outcome(), "no_certificate");
  EXPECT_EQ(unknown.alert, SSL_AD_UNRECOGNIZED_NAME);
  std::filesystem::remove_all(folder);
}

#ifdef SSL_GROUP_X25519_MLKEM768
TEST(ServerHandshake, IsPostQuantumByDefault) {
  const auto context = serve();
  Meeting meeting(*context, {.curves = "X25519MLKEM768:X25519"});
  EXPECT_EQ(SSL_get_group_id(meeting.ssl.get()), SSL_GROUP_X25519_MLKEM768);
}
#endif

TEST(ServerHandshake, ChoosesAProtocolThatTheSuiteAllows) {
  ServerOptions options = options_with({ecdsa(), rsa()});
  options.policy.ciphers = ciphers("ALL");
  const auto protocol = [&](const char* suites, std::string_view alpn) {
    const auto context = serve(options);
    Meeting meeting(*context, {.version = kTls12, .ciphers = suites, .alpn = alpn});
    return meeting.status == kDone ? meeting.server.session().alpn : meeting.outcome();
  };
  EXPECT_EQ(protocol("ECDHE+AESGCM", "\x08http/1.1\x02h2"), "h2");
  EXPECT_EQ(protocol("ECDHE+SHA1", "\x02h2\x08http/1.1"), "http/1.1");
  EXPECT_EQ(protocol("kRSA+AESGCM", "\x02h2\x08http/1.1"), "http/1.1");
  EXPECT_EQ(protocol("ECDHE+SHA1", "\x02h2"), "no_shared_protocol");
  EXPECT_EQ(protocol("ALL", "\x08http/1.0"), "http/1.0");
  EXPECT_EQ(protocol("ALL", ""), "");
  EXPECT_EQ(protocol("ALL", "\x04imap"), "no_shared_protocol");
  options.alpn = {};
  EXPECT_EQ(protocol("ALL", "\x02h2"), "");
}

TEST(ServerHandshake, RefusesWithTheRightAlertAndCountsOnce) {
  const auto context = serve();
  Meeting meeting(*context, {.version = kTls12, .ciphers = "ECDHE+SHA1"});
  meeting.server.abandon(Abandoned::kPeerLeft);
  EXPECT_EQ(meeting.outcome(), "no_shared_cipher");
  EXPECT_EQ(meeting.alert, SSL_AD_HANDSHAKE_FAILURE);
  EXPECT_EQ(meeting.server.session().server_name, "www.example.test");
  EXPECT_EQ(meeting.count("twostep_handshake_failures_total", "listener=test"), 1);
  EXPECT_EQ(meeting.count("twostep_handshake_failures_total", "reason=no_shared_cipher"), 1);
}

TEST(ServerHandshake, NamesWhatWasSentInsteadOfAHello) {
  const auto context = serve();
  metrics::Registry registry;
  ListenerMetrics metrics(registry, "test");
  for (const auto& [greeting, reason] : {std::pair("GET / HTTP/1.1\r\n"sv, "plain_http"),
                                         {"PRI * HTTP/2.0\r\n", "plain_http"},
                                         {"PROXY TCP4 ", "unexpected_proxy_header"},
                                         {"\r\n\r\n\0\r\nQUIT\n"sv, "unexpected_proxy_header"},
                                         {"SSH-2.0-OpenSSH\r\n", "not_tls"},
                                         {"\x80\x2E\x01\x00\x02"sv, "old_version"},
                                         {"\x16\x03\x01\x00\x04\x01\x00\x00\x00"sv, "protocol_error"},
                                         {"\x16\x03\x01\x00\x04\x01"sv, "client_left"},
                                         {"", "no_hello"}}) {
    ServerHandshake handshake(*context, metrics, WallClock::now(), [] {});
    Buffer in;
    Buffer out;
    in.append(greeting);
    handshake.advance(in, out, WallClock::now());
    handshake.abandon(Abandoned::kPeerLeft);
    EXPECT_EQ(name(handshake.failure_kind()), reason);
    EXPECT_EQ(as_text(out.bytes()).starts_with("HTTP/1.1 400"), reason == "plain_http"sv);
  }
}

TEST(ServerHandshake, AnAcceptedChainLeavesNoErrorBehind) {
  // The client's side serves here, since it keeps its peer's chain.
  const User user("alice");
  const auto context = serve(options_with({user.credential}));
  const Meeting meeting(*context, {});
  OPENSSL_PUT_ERROR(X509, ERR_R_INTERNAL_ERROR);
  EXPECT_TRUE(ClientCheck({user.ca}).verify(meeting.ssl.get(), WallClock::now()));
  EXPECT_EQ(ERR_get_error(), 0u);
}

class EachVersion : public testing::TestWithParam<Version> {
 protected:
  Client client(Client settings = {}) const {
    settings.version = GetParam();
    return settings;
  }
  std::string outcome(const ServerContext& context, Client settings = {}) const {
    return Meeting(context, client(std::move(settings))).outcome();
  }
  Ticket ticket(const ServerContext& context, Client settings = {}) const {
    return Meeting(context, client(std::move(settings))).ticket;
  }
  Session session(const ServerContext& context, Client settings = {}) const {
    return Meeting(context, client(std::move(settings))).server.session();
  }

  const User alice_{"alice"};
  const User mallory_{"mallory"};
};
INSTANTIATE_TEST_SUITE_P(ServerHandshake, EachVersion, testing::Values(kTls12, kTls13));

TEST_P(EachVersion, SaysWhenTheClientRejectsOurCertificate) {
  EXPECT_EQ(outcome(*serve(), {.trusts_server = false}), "certificate_rejected");
}

TEST_P(EachVersion, AppliesTheHostsPolicyHoweverItsNameIsWritten) {
  ServerOptions options = options_with();
  options.hosts = {{{"*.example.test"}, {.min_version = kTls13, .client_auth = ClientAuth{alice_.ca}}},
                   {{"www.example.test"}, {}}};
  const auto context = serve(options);
  EXPECT_EQ(outcome(*context), "full");
  EXPECT_EQ(outcome(*context, {.name = nullptr}), "full");
  EXPECT_EQ(outcome(*context, {.name = "RPC.example.test."}),
            GetParam() == kTls12 ? "old_version" : "client_certificate_missing");
}

TEST_P(EachVersion, ChecksClientCertificates) {
  for (const bool required : {true, false}) {
    const auto context = serve_only(alice_, required);
    EXPECT_EQ(outcome(*context, {.credential = alice_.credential}), "full");
    EXPECT_EQ(outcome(*context), required ? "client_certificate_missing" : "full");
    EXPECT_EQ(outcome(*context, {.credential = alice_.credential, .delay = 49h}),
              "client_certificate_invalid");
    const Meeting stranger(*context, client({.credential = mallory_.credential}));
    EXPECT_EQ(stranger.alert, SSL_AD_UNKNOWN_CA);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "\"mallory\"", stranger.server.failure());
  }
}

std::shared_ptr<const ServerContext> serve_trusting(const std::string& pem) {
  ServerOptions options = options_with();
  options.policy.client_auth = ClientAuth{trust_in(pem)};
  return serve(options);
}

TEST_P(EachVersion, OfAnAuthorityAndItsRenewalTheOneValidAtTheTimeCounts) {
  const TestKey ca;
  const TestKey key;
  const CredentialPtr credential = load({key.certificate({}, ca), key.pem()});
  const std::string old = ca.authority({.lifetime = 24h});
  const std::string renewal = ca.authority({.not_before = WallClock::now() + 12h, .lifetime = 48h});
  for (const std::string& pem : {old + renewal, renewal + old}) {
    const auto context = serve_trusting(pem);
    EXPECT_EQ(outcome(*context, {.credential = credential}), "full");
    EXPECT_EQ(outcome(*context, {.credential = credential, .delay = 36h}), "full");
    EXPECT_EQ(outcome(*context, {.credential = credential, .delay = 72h}), "client_certificate_invalid");
  }
}

TEST_P(EachVersion, TrustsEachListedSelfSignedClientOfOneName) {
  const User twin("alice");
  const auto context = serve_trusting(alice_.pem.cert + twin.pem.cert + mallory_.pem.cert);
  for (const User* user : {&alice_, &twin, &mallory_})
    EXPECT_EQ(outcome(*context, {.credential = user->credential}), "full");
  EXPECT_EQ(outcome(*context, {.credential = User("alice").credential}), "client_certificate_invalid");
}

TEST_P(EachVersion, KeepsTheIdentityAfterResumptionUntilItExpires) {
  const User brief("brief", 1h);
  const Ticket issued = ticket(*serve_only(brief), {.credential = brief.credential});
  const auto context = serve_only(brief);
  const Session resumed = session(*context, {.ticket = issued});
  EXPECT_TRUE(resumed.resumed);
  EXPECT_EQ(resumed.client_common_name(), "brief");
  EXPECT_EQ(resumed.client_certificate(), as_text(brief.credential->leaf()));
  EXPECT_LE(SSL_SESSION_get_ticket_lifetime_hint(issued.get()), 3600);
  EXPECT_EQ(outcome(*context, {.ticket = issued, .delay = 2h}), "client_certificate_invalid");
}

TEST_P(EachVersion, AClientWhoseChainFitsNoTicketMakesFullHandshakes) {
  for (const size_t kibibytes : {11, 20, 70}) {
    SCOPED_TRACE(kibibytes);
    // Each name takes 64 bytes.
    const PemPair pem = make_self_signed({.names = std::vector(kibibytes * 16, std::string(62, 'a'))});
    const CredentialPtr credential = load(pem);
    ServerOptions options = options_with();
    options.policy.client_auth = ClientAuth{trust_in(pem.cert)};
    const auto context = serve(options);
    Meeting first(*context, client({.credential = credential}));
    EXPECT_EQ(first.outcome(), "full");
    EXPECT_EQ(outcome(*context, {.credential = credential, .ticket = first.ticket}),
              kibibytes < 12 ? "resumed" : "full");
  }
}

TEST_P(EachVersion, ATicketResumesOnlyUnderItsOwnNameAndRules) {
  const Ticket anonymous = ticket(*serve());
  EXPECT_EQ(outcome(*serve(), {.ticket = anonymous}), "resumed");
  EXPECT_EQ(outcome(*serve(), {.name = "rpc.example.test", .ticket = anonymous}), "full");
  EXPECT_EQ(outcome(*serve_only(alice_), {.ticket = anonymous}), "client_certificate_missing");
  EXPECT_EQ(outcome(*serve_only(alice_), {.ticket = ticket(*serve_only(alice_, false))}),
            "client_certificate_missing");
  const Ticket before_swap = ticket(*serve_only(mallory_), {.credential = mallory_.credential});
  EXPECT_EQ(outcome(*serve_only(alice_), {.credential = mallory_.credential, .ticket = before_swap}),
            "client_certificate_invalid");
}

TEST_P(EachVersion, WithoutListsATicketIsBoundAsInEveryRelease) {
  const std::string bound = fmt::format("\2{}www.example.test", as_text(alice_.ca->current().ca->digest()));
  std::array<uint8_t, SHA256_DIGEST_LENGTH> expected{};
  SHA256(as_bytes(bound).data(), bound.size(), expected.data());
  const auto context = serve_only(alice_);
  const Ticket issued = ticket(*context, {.credential = alice_.credential});
  const uint8_t* sealed = nullptr;
  size_t size = 0;
  SSL_SESSION_get0_ticket(issued.get(), &sealed, &size);
  const auto opened = context->options().ticket_keys->open({sealed, size}, WallClock::now()).value();
  EXPECT_NE(as_text(opened).find(as_text(expected)), std::string_view::npos);
}

TEST_P(EachVersion, ARevokedClientCannotResumeButMayShowAnotherCertificate) {
  const TestKey ca, key;
  const PemPair authority{ca.authority(), ca.pem()};
  const PemPair first{key.certificate({}, ca), key.pem()};
  const auto serve_revoking = [&](const std::string& revoked) {
    const TempFolder folder;
    const std::string path = folder.write("crl", make_crl(authority, revoked));
    std::vector<std::string> warnings;
    ServerOptions options = options_with();
    options.policy.client_auth = ClientAuth{
        ClientTrust::load(authorities_in(authority.cert).value(), path, WallClock::now(), warnings).value()};
    return serve(options);
  };
  const Ticket issued = ticket(*serve_revoking(""), {.credential = load(first)});
  EXPECT_EQ(outcome(*serve_revoking(""), {.ticket = issued}), "resumed");

  const auto context = serve_revoking(first.cert);
  Meeting refused(*context, client({.credential = load(first), .ticket = issued}));
  EXPECT_EQ(refused.outcome(), "client_certificate_revoked");
  EXPECT_EQ(refused.alert, SSL_AD_CERTIFICATE_REVOKED);
  const CredentialPtr second = load({key.certificate({}, ca), key.pem()});
  EXPECT_EQ(outcome(*context, {.credential = second, .ticket = issued}), "full");
}

TEST_P(EachVersion, ATicketDoesNotBringBackADroppedSuite) {
  ServerOptions options = options_with();
  options.policy = {.ciphers = ciphers("CHACHA20"), .ciphers_tls13 = ciphers("CHACHA20", kTls13)};
  const Ticket issued = ticket(*serve(options));
  options.policy = {.ciphers = ciphers("AESGCM+AES128"), .ciphers_tls13 = ciphers("AES128", kTls13)};
  const auto context = serve(options);
  const Meeting meeting(*context, client({.ticket = issued}));
  ASSERT_EQ(meeting.status, kDone);
  EXPECT_EQ(SSL_CIPHER_get_cipher_nid(SSL_get_current_cipher(meeting.ssl.get())), NID_aes_128_gcm);
}

TEST_P(EachVersion, WithoutTicketKeysNothingResumes) {
  ServerOptions options = options_with();
  options.ticket_keys = nullptr;
  const auto context = serve(options);
  EXPECT_EQ(outcome(*context, {.ticket = ticket(*context)}), "full");
}

TEST_P(EachVersion, ASessionReachesOnlyHostsWhoseRulesItMet) {
  ServerOptions options = options_with();
  options.hosts = {
      {{"new.test"}, {.min_version = kTls13}},
      {{"aes256.test"}, {.ciphers = ciphers("AES256"), .ciphers_tls13 = ciphers("AES256", kTls13)}},
      {{"rpc.test"}, {.client_auth = ClientAuth{alice_.ca}}},
      {{"either.test"}, {.client_auth = ClientAuth{alice_.ca, false}}},
      {{"other.test"}, {.client_auth = ClientAuth{mallory_.ca, false}}}};
  const auto context = serve(options);
  const auto reach = [&](const Session& established) {
    std::string hosts;
    for (const std::string host : {"www", "aes256", "rpc", "either", "other"}) {
      if (context->policy_covers(established, host + ".test")) hosts += host + " ";
    }
    return hosts;
  };
  EXPECT_EQ(context->policy_covers(session(*context), "new.test"), GetParam() == kTls13);
  EXPECT_EQ(reach(session(*context)), "www ");
  EXPECT_EQ(reach(session(*context, {.name = "either.test"})), "www either ");
  EXPECT_EQ(reach(session(*context, {.name = "rpc.test", .credential = alice_.credential})),
            "www rpc either ");
  // From contexts that a reload has since destroyed.
  EXPECT_EQ(reach(session(*serve(), {.name = "rpc.test"})), "www ");
  EXPECT_EQ(reach(session(*serve(), {.name = "either.test"})), "www either ");
  EXPECT_EQ(reach(session(*serve_only(mallory_), {.name = "rpc.test", .credential = mallory_.credential})),
            "www other ");
}

}  // namespace
}  // namespace twostep::tls
