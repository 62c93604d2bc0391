#include "tls/server/rsa_signer.h"

#include <gtest/gtest.h>

#include "crypto/rsa/kernel.h"
#include "tls/record/takeover.h"
#include "tls/server/fixture.h"
#include "tls/server/handshake.h"

namespace twostep::tls {
namespace {

/// A handshake that is advanced by hand. BoringSSL's client verifies the signature.
class SignedHandshake {
 public:
  SignedHandshake(const ServerContext& context, bool has_company,
                  uint16_t algorithm = SSL_SIGN_RSA_PSS_RSAE_SHA256)
      : server_(context, metrics_, WallClock::now(), [] {}) {
    server_.share_signatures([has_company] { return has_company; });
    SSL_CTX_set_custom_verify(client_context_.get(), SSL_VERIFY_PEER,
                              [](SSL*, uint8_t*) { return ssl_verify_ok; });
    EXPECT_TRUE(SSL_CTX_set_verify_algorithm_prefs(client_context_.get(), &algorithm, 1));
    if (!SSL_is_signature_algorithm_rsa_pss(algorithm))
      SSL_CTX_set_max_proto_version(client_context_.get(), TLS1_2_VERSION);
    client_.reset(SSL_new(client_context_.get()));
    SSL_set_connect_state(client_.get());
  }

  HandshakeStatus step() {
    use_buffers(client_.get(), to_client_, to_server_);
    SSL_do_handshake(client_.get());
    return server_.advance(to_server_, to_client_, WallClock::now());
  }

  bool completes() { return step() == HandshakeStatus::kNeedInput && step() == HandshakeStatus::kDone; }

 private:
  metrics::Registry registry_;
  ListenerMetrics metrics_{registry_, "test"};
  ServerHandshake server_;
  bssl::UniquePtr<SSL_CTX> client_context_{SSL_CTX_new(TLS_with_buffers_method())};
  bssl::UniquePtr<SSL> client_;
  Buffer to_server_;
  Buffer to_client_;
};

class RsaSigning : public testing::Test {
 protected:
  using Counts = std::vector<size_t>;

  static std::shared_ptr<const ServerContext> serve_with(const crypto::RsaKernel& kernel,
                                                         Engine engine = Engine::kNative) {
    ServerOptions options = fixture::options_with({fixture::rsa()});
    options.records = {.engine = engine, .rsa_kernel = &kernel};
    auto context = fixture::serve(std::move(options));
    calls.clear();
    return context;
  }

  static void count_and_raise(const crypto::Powers& powers) {
    calls.push_back(powers.count);
    crypto::kRsaBoringSsl.raise(powers);
  }

  static inline Counts calls;  // How many lanes each took.
  static constexpr crypto::RsaKernel kFourLanes = {"four lanes", 0, 4, count_and_raise};
};

TEST_F(RsaSigning, ALoneSignatureIsMadeAtOnceWithEachPaddingAndHash) {
  const auto context = serve_with(kFourLanes);
  for (const uint16_t algorithm : std::initializer_list<uint16_t>{
           SSL_SIGN_RSA_PSS_RSAE_SHA256, SSL_SIGN_RSA_PSS_RSAE_SHA384, SSL_SIGN_RSA_PSS_RSAE_SHA512,
           SSL_SIGN_RSA_PKCS1_SHA256, SSL_SIGN_RSA_PKCS1_SHA384, SSL_SIGN_RSA_PKCS1_SHA512}) {
    EXPECT_TRUE(SignedHandshake(*context, false, algorithm).completes()) << algorithm;
  }
  EXPECT_EQ(calls, Counts(6, 2));
}

TEST_F(RsaSigning, TwoShareTheLanesAndAThirdSignsAloneAtItsNextStep) {
  const auto context = serve_with(kFourLanes);
  SignedHandshake first(*context, true), second(*context, true), third(*context, true);
  EXPECT_EQ(first.step(), HandshakeStatus::kWaiting);
  EXPECT_TRUE(second.completes());
  EXPECT_EQ(third.step(), HandshakeStatus::kWaiting);
  EXPECT_TRUE(first.completes());
  EXPECT_EQ(calls, Counts{4});
  EXPECT_TRUE(third.completes());
  EXPECT_EQ(calls, (Counts{4, 2}));
}

TEST_F(RsaSigning, OneThatLeavesIsNotTakenAlong) {
  const auto context = serve_with(kFourLanes);
  EXPECT_EQ(SignedHandshake(*context, true).step(), HandshakeStatus::kWaiting);
  EXPECT_TRUE(SignedHandshake(*context, false).completes());
  EXPECT_EQ(calls, Counts{2});
}

TEST_F(RsaSigning, BoringSslsEngineDoesWithoutTheKernel) {
  EXPECT_TRUE(SignedHandshake(*serve_with(kFourLanes, Engine::kBoringSsl), true).completes());
  EXPECT_EQ(calls, Counts{});
}

TEST_F(RsaSigning, AFaultCostsNoHandshakeAndTurnsTheKernelOff) {
  static constexpr crypto::RsaKernel kFaulty = {"faulty", 0, 4, [](const crypto::Powers& powers) {
                                                  count_and_raise(powers);
                                                  powers.each[0].value[0] ^= 1;
                                                }};
  const auto context = serve_with(kFaulty);
  const uint64_t faults = rsa_faults();
  EXPECT_TRUE(SignedHandshake(*context, false).completes());
  EXPECT_TRUE(SignedHandshake(*context, false).completes());
  EXPECT_EQ(calls, Counts{2});
  EXPECT_EQ(rsa_faults(), faults + 1);
  EXPECT_EQ(name(trusted_rsa_kernel(kFaulty)), "boringssl");
}

}  // namespace
}  // namespace twostep::tls
