#include "quic/gate.h"

#include <gtest/gtest.h>

#include "link.h"
#include "quic/closed_connections.h"

namespace twostep::quic::rig {
namespace {

using namespace std::literals;

ConnectionId id_of(std::string_view text) { return ConnectionId(as_bytes(text)); }

/// Only its header is real.
std::string long_packet(std::string_view destination = "a server", const std::string& token = "",
                        size_t size = kSmallestInitial, char version = 1) {
  std::string packet = "\xc3\0\0\0"s + version + static_cast<char>(destination.size()) +
                       std::string(destination) + "\6client" + varints({token.size()}) + token;
  packet += varints({size - packet.size() - 4});
  packet.resize(size);
  return packet;
}

TEST(Issuer, NamesItsWorkerInEveryId) {
  const Issuer issuer(0x01020304);
  EXPECT_EQ(Issuer::number_in(issuer.new_id().bytes()), 0x01020304);
  EXPECT_EQ(issuer.new_id().bytes()[0], 1) << "the kernel steers by this byte";
  EXPECT_NE(issuer.new_id(), issuer.new_id());
  EXPECT_FALSE(Issuer::number_in(as_bytes("a server")));
}

TEST(Issuer, HasResetTokensOfItsOwnForEachId) {
  const Issuer issuer(1);
  EXPECT_EQ(issuer.reset_token(id_of("a")), issuer.reset_token(id_of("a")));
  EXPECT_NE(issuer.reset_token(id_of("a")), issuer.reset_token(id_of("b")));
  EXPECT_NE(issuer.reset_token(id_of("a")), Issuer(1).reset_token(id_of("a")));
}

TEST(Issuer, RedeemsATokenOnlyAsItWasIssued) {
  const Issuer issuer(1);
  const Issuer::Retry retry{endpoint(1), id_of("the next")};
  const Instant now(1h);
  const std::vector<uint8_t> token = issuer.retry_token(retry, id_of("original"), now);
  EXPECT_EQ(issuer.redeem(token, retry, now), id_of("original"));
  EXPECT_FALSE(Issuer(1).redeem(token, retry, now));
  EXPECT_FALSE(issuer.redeem(token, {endpoint(2), retry.id}, now));
  EXPECT_FALSE(issuer.redeem(token, {endpoint(1, 444), retry.id}, now));
  EXPECT_FALSE(issuer.redeem(token, {retry.client, id_of("other")}, now));
  for (size_t i = 0; i < token.size(); ++i) {
    std::vector<uint8_t> changed = token;
    changed[i] ^= 1;
    EXPECT_FALSE(issuer.redeem(changed, retry, now)) << i;
    EXPECT_FALSE(issuer.redeem(Bytes(token).first(i), retry, now)) << i;
  }
}

TEST(Issuer, HonoursATokenForTenToTwentySeconds) {
  const Issuer issuer(1);
  for (Instant issued(1h); issued < Instant(1h + 11s); issued += 999ms) {
    const std::vector<uint8_t> token = issuer.retry_token({}, id_of("original"), issued);
    EXPECT_TRUE(issuer.redeem(token, {}, issued + 10s));
    EXPECT_FALSE(issuer.redeem(token, {}, issued + 20s));
  }
}

class Stranger : public testing::Test {
 protected:
  /// Keeps admissions and the last reply.
  std::string_view meet(const std::string& datagram, Gate::Welcome welcome = Gate::Welcome::kAnyone) {
    const auto header = PacketHeader::parse(as_bytes(datagram));
    Gate::Verdict verdict = header ? gate.judge(*header, sender, welcome, {}, now) : Gate::Ignore();
    if (auto* admission = std::get_if<Admission>(&verdict)) {
      admitted.push_back(std::move(*admission));
      return "admission";
    }
    const auto* made = std::get_if<Reply>(&verdict);
    if (made == nullptr) return "nothing";
    reply = as_text(made->datagram);
    EXPECT_GE(reply.size(), 21);
    EXPECT_LT(reply.size(), datagram.size());
    return std::array{"retry", "versions", "reset", "refusal"}[static_cast<size_t>(made->kind)];
  }

  /// The error code in the last reply.
  std::optional<uint64_t> refusal(Client& client) const {
    return client.receive(as_bytes(reply), true) ? client.close_code : std::nullopt;
  }

  Issuer issuer{1};
  Gate gate{issuer};
  Endpoint sender = endpoint(1);
  Instant now{1h};
  std::vector<Admission> admitted;
  std::string reply;
};

TEST_F(Stranger, IsIgnoredWithWhatCannotBeginAConnection) {
  EXPECT_EQ(meet(""), "nothing");
  EXPECT_EQ(meet(long_packet("a server", "", kSmallestInitial - 1)), "nothing");
  EXPECT_EQ(meet(long_packet("a server", "", kSmallestInitial - 1, 2)), "nothing");
  EXPECT_EQ(meet(long_packet("a server", "", kSmallestInitial, 0)), "nothing");
  EXPECT_EQ(meet(long_packet("7 bytes")), "nothing");
  EXPECT_EQ(meet(long_packet("7 bytes", "another server's token")), "nothing");
  EXPECT_EQ(meet(long_packet(std::string(21, 'x'))), "nothing");
  EXPECT_EQ(meet('\xe3' + long_packet().substr(1)), "nothing");
}

TEST_F(Stranger, IsOfferedVersionOneWhateverItsIds) {
  const std::string id(255, 'x');
  EXPECT_EQ(meet(long_packet(id, "", kSmallestInitial, 2)), "versions");
  EXPECT_TRUE(reply.substr(1).starts_with("\0\0\0\0\6client\xff"s + id + "\0\0\0\1"s));
}

TEST_F(Stranger, GetsAResetSmallerThanItsCause) {
  const ConnectionId id = issuer.new_id();
  for (size_t size = 1; size < 100; ++size) {
    std::string packet = '@' + std::string(as_text(id.bytes()));
    packet.resize(size);
    ASSERT_EQ(meet(packet), size > 21 ? "reset" : "nothing") << size;
    EXPECT_EQ(reply.ends_with(as_text(issuer.reset_token(id))), size > 21);
  }
}

TEST_F(Stranger, GetsOnlySoManyCourtesiesInASecond) {
  const std::string packet(50, '@');
  for (int i = 0; i < Gate::kCourtesiesPerSecond; ++i) ASSERT_EQ(meet(packet), "reset");
  EXPECT_EQ(meet(packet), "nothing");
  EXPECT_EQ(meet(long_packet("a server", "", kSmallestInitial, 2)), "nothing");
  EXPECT_EQ(meet(long_packet()), "admission");
  now += 2ms;
  EXPECT_EQ(meet(packet), "reset");
}

TEST_F(Stranger, MustRetryWhileTheUnvalidatedPlacesAreTaken) {
  for (size_t i = 0; i < Gate::kMostUnvalidated; ++i) ASSERT_EQ(meet(long_packet()), "admission");
  now += 1s;
  EXPECT_EQ(meet(long_packet()), "retry");
  admitted.pop_back();
  EXPECT_EQ(meet(long_packet()), "admission");
}

TEST_F(Stranger, MustRetryBeyondTheUnvalidatedRate) {
  int admissions = 0;
  for (const Instant end = now + 1s; now <= end; now += 1ms) {
    admissions += meet(long_packet()) == "admission";
    admitted.clear();
  }
  EXPECT_NEAR(admissions, Gate::kMostUnvalidated + Gate::kUnvalidatedPerSecond, 1);
}

TEST_F(Stranger, IsValidatedByItsRetryTokenAlone) {
  EXPECT_EQ(meet(long_packet("a server", "another server's token"), Gate::Welcome::kValidated), "retry");
  Client client;
  ASSERT_TRUE(client.receive(as_bytes(reply), true));
  const std::string second = client.seal(Client::kInitial, "");
  ASSERT_EQ(meet(second, Gate::Welcome::kValidated), "admission");
  EXPECT_EQ(admitted[0].original_id, id_of("a server"));
  EXPECT_EQ(admitted[0].retry_id, id_of(client.server_id()));
  EXPECT_FALSE(admitted[0].unvalidated);

  sender = endpoint(2);
  EXPECT_EQ(meet(second), "refusal");
  EXPECT_EQ(refusal(client), NGTCP2_INVALID_TOKEN);
}

TEST_F(Stranger, IsRefusedWhenNobodyIsWelcome) {
  Client client;
  EXPECT_EQ(meet(long_packet(), Gate::Welcome::kNobody), "refusal");
  EXPECT_EQ(refusal(client), NGTCP2_CONNECTION_REFUSED);
}

TEST(ClosedConnections, RepeatAFarewellAFewTimesAndOnlyToItsClient) {
  ClosedConnections closed;
  closed.add({id_of("a"), id_of("b")}, endpoint(1), as_bytes("bye"), {});
  EXPECT_FALSE(closed.answer(id_of("c"), endpoint(1), {}));
  EXPECT_TRUE(closed.answer(id_of("a"), endpoint(2), {}).value().empty());
  for (int i = 0; i < ClosedConnections::kMostRepeats; ++i) {
    EXPECT_EQ(as_text(closed.answer(id_of("a"), endpoint(1), {}).value()), "bye");
  }
  EXPECT_TRUE(closed.answer(id_of("b"), endpoint(1), {}).value().empty());
}

TEST(ClosedConnections, AreForgottenByAgeAndByNumber) {
  ClosedConnections closed;
  for (size_t i = 0; i <= ClosedConnections::kMostKept; ++i)
    closed.add({id_of(std::to_string(i))}, {}, {}, {});
  EXPECT_FALSE(closed.answer(id_of("0"), {}, {}));
  EXPECT_TRUE(closed.answer(id_of("1"), {}, Instant(ClosedConnections::kKeptFor - 1ns)));
  EXPECT_FALSE(closed.answer(id_of("1"), {}, Instant(ClosedConnections::kKeptFor)));
}

}  // namespace
}  // namespace twostep::quic::rig
