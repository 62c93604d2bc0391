#include <algorithm>
#include <array>

#include "base/file.h"
#include "config/load.h"
#include "runtime/tls_contexts.h"
#include "targets.h"
#include "tls/cert/crl_file.h"
#include "tls/cert/ocsp.h"
#include "tls/policy/cipher_list.h"
#include "tls/record/native_channel.h"
#include "tls/server/captured_hello.h"
#include "tls/server/explanation.h"

namespace twostep::fuzz {
namespace {

struct NoPath final : tls::PathProbe {
  std::optional<tls::PathState> path_state() override { return std::nullopt; }
};

}  // namespace

/// A suite is chosen only if the client offered it and the policy lists it, and a preview foresees it.
void hello(Bytes input) {
  static const auto contexts =
      runtime::TlsContexts::make(*config::load_file(material_folder() + "/twostep.yaml").config);
  const tls::ServerContext& context = *contexts.value().by_listener.front();
  const auto capture = tls::read_captured_hello(as_text(input));
  const auto explained = tls::explain_hello(context, capture ? as_bytes(*capture) : input, WallClock::now());
  if (!explained || explained->session.choice.suite == nullptr) return;
  const tls::Suite& suite = *explained->session.choice.suite;
  const tls::Policy& policy = context.policy_for(explained->session.server_name);
  require(tls::lists(explained->offer.suites, suite.id));
  require(policy.ciphers.contains(suite) || policy.ciphers_tls13.contains(suite));
  tls::Terms terms = context.terms_for(explained->session.server_name);
  terms.keys = {tls::KeyKinds().with(kind_of(*explained->session.credential))};
  terms.protocols = context.options().alpn.protocols;
  require(foresee(explained->offer, terms).choice == explained->session.choice);
}

/// Only application data that the peer sealed comes out, in order. The input is a script for a peer that
/// holds the keys, since random bytes would never get past the tag.
void records(Bytes input) {
  FuzzedDataProvider script(input.data(), input.size());
  const auto cipher = static_cast<crypto::Cipher>(script.ConsumeIntegralInRange(0, 2));
  const bool tls13 = script.ConsumeBool();
  const std::array<uint8_t, 48> secret{1};
  const auto material = [&](size_t offset) {
    tls::KeyMaterial made{cipher, *crypto::kernels(cipher).front(), offset};
    if (tls13) made.secret = Bytes(secret).first(cipher == crypto::Cipher::kAes256Gcm ? 48 : 32);
    if (!tls13) made.key = Bytes(secret).first(crypto::key_size(cipher));
    if (!tls13) made.iv = Bytes(secret).first(cipher == crypto::Cipher::kChaCha20Poly1305 ? 12 : 4);
    return made;
  };
  const tls::Sizing sizing;
  tls::NativeChannel channel({sizing, nullptr, 1000, 29}, material(0), material(500));
  tls::TrafficKey peer(material(0));

  NoPath probe;
  Buffer sent;
  Buffer in_flight;
  Buffer wire;
  Buffer received;
  Buffer replies;
  while (script.remaining_bytes() != 0) {
    const int action = script.ConsumeIntegralInRange(0, 7);
    std::string content = script.ConsumeRandomLengthString(300);
    if (action == 0) content.resize(tls::kMaxRecordPlaintext - 150 + content.size(), 'x');
    if (action <= 3) {
      peer.seal(tls::ContentType::kApplicationData, as_bytes(content), in_flight);
      sent.append(content);
    } else if (action == 4) {
      // In TLS 1.3 a zero is padding, which would make the content's last byte the type.
      const auto type = script.ConsumeIntegralInRange<uint8_t>(1, 255);
      if (type != 23) peer.seal(static_cast<tls::ContentType>(type), as_bytes(content), in_flight);
    } else if (action == 5 && tls13) {
      peer.update();
    } else {
      in_flight.append(content);
    }
    const size_t arriving =
        in_flight.size() - std::min<size_t>(in_flight.size(), script.ConsumeIntegral<uint8_t>());
    wire.append(in_flight.bytes().first(arriving));
    in_flight.consume(arriving);
    channel.read(wire, received, {replies, probe, Instant()});
  }
  require(as_text(sent.bytes()).starts_with(as_text(received.bytes())));
}

/// A response is stapled only if it holds what the authority signed.
void ocsp(Bytes input) {
  static const auto credential =
      *tls::Credential::from_pem(*read_file(material_folder() + "/site.pem", 1 << 20));
  static const std::string signed_part = *read_file(material_folder() + "/ocsp-signed-part", 1 << 20);
  const tls::OcspVerdict verdict = tls::check_ocsp_response(*credential, input, WallClock::now());
  require(verdict.staple ? as_text(input).find(signed_part) != std::string_view::npos
                         : !verdict.problem.empty());
}

/// A file is either an error or holds a list, and a list is as new as itself.
void crl(Bytes input) {
  const auto lists = tls::parse_crl_file(as_text(input), "crl");
  if (!lists) return;
  require(!lists->empty());
  for (const tls::CrlPtr& list : *lists) require(list->supersedes(*list));
}

/// A list is either an error or not empty, and what `check` prints of it reads back the same.
void cipher_list(Bytes input) {
  for (const tls::Version version : {tls::Version::kTls12, tls::Version::kTls13}) {
    const tls::ParsedCiphers parsed = tls::parse_ciphers(as_text(input), version);
    if (!parsed.errors.empty()) continue;
    require(!parsed.list.empty() || !parsed.tls13.empty());
    require(tls::parse_ciphers(parsed.list.to_string(), version).list == parsed.list);
  }
}

}  // namespace twostep::fuzz
