#include "tls/client/context.h"

#include <array>

#include <gtest/gtest.h>

#include "tls/cert/authorities.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/self_signed.h"
#include "tls/cert/test_key.h"
#include "tls/record/peer.h"

namespace twostep::tls {
namespace {

struct Identity {
  explicit Identity(const std::vector<std::string>& names, KeyType type = KeyType::kEcdsa) {
    const PemPair pair = make_self_signed({.names = names, .key_type = type});
    credential = *Credential::from_pem(pair.cert + pair.key);
    anchor = *authorities_in(pair.cert);
  }

  CredentialPtr credential;
  std::shared_ptr<const CaBundle> anchor;
};

/// Our client against a BoringSSL server, in each version.
class ClientContextTest : public testing::TestWithParam<uint16_t> {
 protected:
  ClientContextTest() { SSL_CTX_set_max_proto_version(server_context.get(), GetParam()); }

  void use(ClientOptions options) { context = *ClientContext::create(std::move(options)); }

  /// Shakes hands and reads a greeting. The result is the greeting, or else the reason for failure.
  std::string visit(std::string_view host, WallTime now = WallClock::now()) {
    server = {.ssl = bssl::UniquePtr<SSL>(SSL_new(server_context.get()))};
    EXPECT_TRUE(backend.credential->install(server.ssl.get(), WallClock::now()));
    const std::unique_ptr<Handshake> handshake = context->connect(host, sessions);
    HandshakeStatus status = HandshakeStatus::kNeedInput;
    for (int flight = 0; flight < 3 && status == HandshakeStatus::kNeedInput; ++flight) {
      status = handshake->advance(server.out, server.in, now);
      SSL_accept(server.use());
    }
    if (status != HandshakeStatus::kDone) return handshake->failure();

    server.write("hello");
    Buffer greeting;
    FakePath path;
    const std::unique_ptr<Channel> channel = handshake->take_channel();
    channel->read(server.out, greeting, {server.in, path, Instant{}});
    return std::string(greeting.empty() ? channel->failure() : as_text(greeting.bytes()));
  }

  const char* server_name() const { return SSL_get_servername(server.ssl.get(), TLSEXT_NAMETYPE_host_name); }
  bool resumed() const { return SSL_session_reused(server.ssl.get()); }

  Identity backend{{"app.internal", "192.0.2.1", "2001:db8::1"}};
  bssl::UniquePtr<SSL_CTX> server_context{SSL_CTX_new(TLS_method())};
  BoringPeer server;
  std::shared_ptr<const ClientContext> context;
  std::shared_ptr<SessionCache> sessions = std::make_shared<SessionCache>();
};

INSTANTIATE_TEST_SUITE_P(Versions, ClientContextTest, testing::Values(TLS1_2_VERSION, TLS1_3_VERSION));

TEST_P(ClientContextTest, SendsAndVerifiesANameAsItIsCompared) {
  use({.ca = backend.anchor});
  EXPECT_EQ(visit("App.Internal."), "hello");
  EXPECT_STREQ(server_name(), "app.internal");
  EXPECT_EQ(visit("other.internal"),
            "the server's certificate is not for other.internal; set the upstream's tls.server_name");
  EXPECT_NE(visit(""), "hello");
}

TEST_P(ClientContextTest, VerifiesAnAddressWithoutSendingIt) {
  use({.ca = backend.anchor});
  for (const char* address : {"192.0.2.1", "2001:db8::1"}) {
    EXPECT_EQ(visit(address), "hello");
    EXPECT_EQ(server_name(), nullptr);
  }
  EXPECT_TRUE(visit("192.0.2.2").starts_with("the server's certificate is not for 192.0.2.2"));
}

TEST_P(ClientContextTest, TheConfiguredNameReplacesTheHost) {
  use({.ca = backend.anchor, .server_name = "app.internal"});
  EXPECT_EQ(visit("192.0.2.2"), "hello");
  EXPECT_STREQ(server_name(), "app.internal");
}

TEST_P(ClientContextTest, RefusesAnUnknownSignerOrAnExpiredCertificateUnlessToldNotToVerify) {
  use({.ca = Identity({"app.internal"}).anchor});
  EXPECT_TRUE(visit("app.internal").ends_with("check the upstream's tls.ca"));
  use({.ca = backend.anchor});
  EXPECT_TRUE(visit("app.internal", WallClock::now() + std::chrono::days(100)).ends_with("has expired"));
  use({.verify = false});
  EXPECT_EQ(visit("other.internal"), "hello");
}

TEST_P(ClientContextTest, ABadSignatureOnTheCertificatePointsToTheAuthority) {
  const TestKey key;
  backend.credential =
      *Credential::from_pem(key.certificate({.names = {"app.internal"}}, TestKey()) + key.pem());
  use({.ca = *authorities_in(TestKey().authority())});
  EXPECT_EQ(
      visit("app.internal"),
      "cannot verify the server's certificate: certificate signature failure; check the upstream's tls.ca");
}

TEST_P(ClientContextTest, AnExpiredAuthorityDoesNotHideItsRenewal) {
  const TestKey ca;
  const TestKey key;
  backend.credential = *Credential::from_pem(key.certificate({.names = {"app.internal"}}, ca) + key.pem());
  const std::string expired = ca.authority({.not_before = WallTime()});
  for (const std::string& pem : {expired + ca.authority(), ca.authority() + expired}) {
    use({.ca = *authorities_in(pem)});
    EXPECT_EQ(visit("app.internal"), "hello");
    EXPECT_TRUE(visit("other.internal").starts_with("the server's certificate is not for"));
  }
}

TEST_P(ClientContextTest, ReachesAServerWithAnyKindOfKey) {
  for (const KeyType type : {KeyType::kRsa, KeyType::kEd25519}) {
    backend = Identity({"app.internal"}, type);
    use({.ca = backend.anchor});
    EXPECT_EQ(visit("app.internal"), "hello");
  }
  const TestKey ca;
  for (const int curve : {NID_secp384r1, NID_secp521r1}) {
    const TestKey key(curve);
    backend.credential = *Credential::from_pem(key.certificate({.names = {"app.internal"}}, ca) + key.pem());
    use({.ca = *authorities_in(ca.authority())});
    EXPECT_EQ(visit("app.internal"), "hello") << curve;
  }
}

TEST_P(ClientContextTest, RefusesAServerThatSignsWithSha1) {
  backend = Identity({"app.internal"}, KeyType::kRsa);
  SSL_CTX_set_cert_cb(
      server_context.get(),
      [](SSL* ssl, void*) {
        const uint16_t sha1 = SSL_SIGN_RSA_PKCS1_SHA1;
        return SSL_set_signing_algorithm_prefs(ssl, &sha1, 1);
      },
      nullptr);
  use({.ca = backend.anchor});
  EXPECT_TRUE(visit("app.internal").starts_with("TLS handshake failed"));
}

TEST_P(ClientContextTest, ResumesOnlyUnderTheRulesThatVerifiedTheSession) {
  use({.ca = backend.anchor});
  for (int visits = 0; visits < 5; ++visits) {
    EXPECT_EQ(visit("app.internal"), "hello");
    EXPECT_EQ(resumed(), visits > 0);
  }
  EXPECT_NE(visit("other.internal"), "hello");
  use({.ca = Identity({"app.internal"}).anchor});
  EXPECT_NE(visit("app.internal"), "hello");
}

TEST_P(ClientContextTest, StopsOfferingSessionsThatTheServerRefuses) {
  use({.ca = backend.anchor});
  EXPECT_EQ(visit("app.internal"), "hello");
  SSL_CTX_set_select_certificate_cb(server_context.get(), [](const SSL_CLIENT_HELLO* hello) {
    for (const uint16_t type :
         std::array<uint16_t, 2>{TLSEXT_TYPE_session_ticket, TLSEXT_TYPE_pre_shared_key}) {
      const uint8_t* data = nullptr;
      size_t size = 0;
      if (SSL_early_callback_ctx_extension_get(hello, type, &data, &size) && size > 0)
        return ssl_select_cert_error;
    }
    return ssl_select_cert_success;
  });
  EXPECT_EQ(visit("app.internal"), "TLS handshake failed: SSLV3_ALERT_HANDSHAKE_FAILURE");
  EXPECT_EQ(visit("app.internal"), "hello");
}

TEST_P(ClientContextTest, StopsOfferingSessionsAfterAHelloGoesUnanswered) {
  use({.ca = backend.anchor});
  EXPECT_EQ(visit("app.internal"), "hello");
  Buffer in;
  Buffer out;
  EXPECT_EQ(context->connect("app.internal", sessions)->advance(in, out, WallClock::now()),
            HandshakeStatus::kNeedInput);
  EXPECT_EQ(visit("app.internal"), "hello");
  EXPECT_FALSE(resumed());
}

TEST_P(ClientContextTest, PresentsAClientCertificate) {
  const Identity client({"proxy.internal"});
  SSL_CTX_set1_verify_cert_store(server_context.get(), client.anchor->store());
  SSL_CTX_set_verify(server_context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  use({.ca = backend.anchor});
  EXPECT_NE(visit("app.internal").find("ALERT"), std::string::npos);
  use({.ca = backend.anchor, .credential = client.credential});
  EXPECT_EQ(visit("app.internal"), "hello");
}

TEST_P(ClientContextTest, OnlyHttp2NeedsTheServerToAgree) {
  use({.ca = backend.anchor, .alpn = "http/1.1"});
  EXPECT_EQ(visit("app.internal"), "hello");
  use({.ca = backend.anchor, .alpn = "h2"});
  EXPECT_TRUE(visit("app.internal").starts_with("the server does not offer HTTP/2"));
  const auto choose_first = [](SSL*, const uint8_t** out, uint8_t* size, const uint8_t* in, unsigned, void*) {
    *out = in + 1;
    *size = in[0];
    return SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_set_alpn_select_cb(server_context.get(), choose_first, nullptr);
  EXPECT_EQ(visit("app.internal"), "hello");
}

}  // namespace
}  // namespace twostep::tls
