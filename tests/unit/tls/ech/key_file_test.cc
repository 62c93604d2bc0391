#include "tls/ech/key_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/err.h>

#include "tls/base64.h"
#include "tls/cert/pem.h"

namespace twostep::tls {
namespace {

EchKeyFile new_ech_file(std::string_view name = "public.test") { return EchKeyFile::generate(name).value(); }

/// The current private key of `file`, beside a list of these configurations.
std::string with_ech_configs(const EchKeyFile& file, const std::vector<std::string>& encoded) {
  EchKey listed;
  for (const std::string& config : encoded) listed.configs.push_back({.encoded = config});
  const PemBlock list{.label = "ECHCONFIG", .base64 = base64(as_bytes(listed.config_list()))};
  return split_pem(file.to_text()).blocks.front().to_text() + list.to_text();
}

std::string ech_complaint(std::string_view text) {
  const Result<EchKeyFile> parsed = EchKeyFile::parse(text);
  EXPECT_EQ(ERR_peek_error(), 0U);
  return parsed ? "" : parsed.error();
}

TEST(EchKeyFile, ReadsBackWhatItWrote) {
  const EchKeyFile file = new_ech_file("Old.test").rotated("new.test").value();
  const EchKeyFile read = EchKeyFile::parse(file.to_text()).value();
  EXPECT_EQ(read.to_text(), file.to_text());
  EXPECT_THAT(read.public_names(), testing::ElementsAre("new.test", "old.test"));
}

TEST(EchKeyFile, RotationKeepsTheLastKeyUnderAnotherId) {
  EchKeyFile file = new_ech_file();
  for (int round = 0; round < 1000; ++round) {
    const EchKeyFile next = file.rotated("public.test").value();
    ASSERT_EQ(next.keys().size(), 2U);
    ASSERT_EQ(next.keys().back().config_list(), file.current().config_list());
    ASSERT_NE(next.current().configs.front().id, file.current().configs.front().id);
    file = next;
  }
}

TEST(EchKeyFile, TakesFromAListTheConfigurationsOfItsOwnKey) {
  const EchKeyFile file = new_ech_file();
  const std::string ours = file.current().configs.front().encoded;
  std::string renamed = ours;
  renamed.replace(renamed.find("public"), 6, "second");
  const std::string of_another_key = new_ech_file("third.test").current().configs.front().encoded;
  const std::string of_another_version("\xfe\x0a\x00\x01x", 5);
  const EchKeyFile read =
      EchKeyFile::parse(with_ech_configs(file, {of_another_version, of_another_key, ours, renamed})).value();
  EXPECT_THAT(read.public_names(), testing::ElementsAre("public.test", "second.test"));
}

TEST(EchKeyFile, RefusesAConfigurationThatIsCutShortOrThatItCannotServe) {
  const EchKeyFile file = new_ech_file();
  std::string config = file.current().configs.front().encoded;
  for (size_t size = 1; size < config.size(); ++size)
    EXPECT_THAT(ech_complaint(with_ech_configs(file, {config.substr(0, size)})),
                testing::HasSubstr("damaged"));
  config[config.find("public")] = '-';
  EXPECT_THAT(ech_complaint(with_ech_configs(file, {config})), testing::HasSubstr("does not take"));
}

TEST(EchKeyFile, AFileThatIsCutShortNeverYieldsAnotherCurrentKey) {
  const EchKeyFile file = new_ech_file().rotated("public.test").value();
  const std::string text = file.to_text();
  for (size_t size = 0; size < text.size(); ++size) {
    if (const auto read = EchKeyFile::parse(text.substr(0, size))) {
      EXPECT_EQ(read->current().config_list(), file.current().config_list());
    }
  }
}

}  // namespace
}  // namespace twostep::tls
