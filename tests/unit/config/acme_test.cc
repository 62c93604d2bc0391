#include "config/acme.h"

#include <gmock/gmock.h>

#include "config/addresses.h"
#include "config/effective.h"
#include "config/site.h"

namespace twostep::config {
namespace {

class AcmeSection : public Site {
 protected:
  std::string file(std::string_view keys, std::string_view top = "") const {
    return file_with({.top = top, .tls = fmt::format("acme: {{storage: state, {}}}", keys)});
  }
  Acme read(std::string_view keys) const {
    return *valid(file(fmt::format("accept_terms: yes, {}", keys)))->acme.at(0);
  }
};

TEST_F(AcmeSection, NamesAreMadeCanonicalAndKeptOnce) {
  EXPECT_THAT(read("names: [A.test., a.test, '2001:DB8:0::1']").names,
              testing::ElementsAre("a.test", "2001:db8::1"));
  EXPECT_THAT(read("names: a.test b.test").names, testing::ElementsAre("a.test", "b.test"));
}

TEST(PublicNames, AreLettersDigitsAndInnerHyphensInSeveralLabels) {
  for (const char* name : {"a.test", "xn--bcher-kva.example", "1.a-b.test"})
    EXPECT_TRUE(is_public_name(name)) << name;
  for (const char* name :
       {"", "localhost", "192.0.2.1", "::1", "*.a.test", "_.a.test", "a..test", ".a.test", "-a.test",
        "a-.test", "a.-b.test", "a.test-", "a/b.test", "a.test&x=1", "a b.test", "bücher.test"}) {
    EXPECT_FALSE(is_public_name(name)) << name;
  }
}

TEST_F(AcmeSection, FaultsNameTheirRemedy) {
  const std::pair<const char*, const char*> faults[] = {
      {"names: [a.test]", "accept_terms"},
      {"names: [a.test], accept_terms: false", "terms of service"},
      {"accept_terms: true", "add names"},
      {"accept_terms: true, names: ['*.a.test']", "certbot or cert-manager"},
      {"accept_terms: true, names: ['https://a.test/']", "without scheme"},
      {"accept_terms: true, on_demand: true", "approves each name"},
      {"accept_terms: true, on_demand: {ask: '127.0.0.1:9000'}", "not an http or https URL"},
      {"accept_terms: true, names: [a.test], directory: 'http://ca.test/'", "not an https URL"},
      {"accept_terms: true, names: [a.test], email: 'a@a.test, b@a.test'", "not one email address"},
      {"accept_terms: true, names: [a.test], external_account: {id: a, key_file: site.pem}",
       "just the HMAC key"},
  };
  for (const auto& [keys, remedy] : faults)
    EXPECT_THAT(load(file(keys)).errors, testing::ElementsAre(testing::HasSubstr(remedy))) << keys;
}

TEST_F(AcmeSection, TheExternalKeyIsReadAsItIsSavedAndNeverPrinted) {
  constexpr std::string_view kKeys = "names: [a.test], external_account: {id: a, key_file: eab.key}";
  for (const char* saved : {"-_-_YQ", "+/+/YQ==\n", "\xEF\xBB\xBF -_-_YQ \r\n"}) {
    folder_.write("eab.key", saved);
    EXPECT_EQ(read(kKeys).external_account.value().key, "\xFB\xFF\xBF" + std::string("a")) << saved;
  }
  const std::string printed = effective_yaml(*valid(file(fmt::format("accept_terms: true, {}", kKeys))));
  EXPECT_THAT(printed, testing::Not(testing::HasSubstr("YQ")));
}

TEST_F(AcmeSection, OnlyAPrivateAuthorityIssuesForAPrivateName) {
  const auto warnings = [&](std::string_view keys) { return joined(load(file(keys)).warnings); };
  EXPECT_THAT(warnings("accept_terms: true, names: [localhost]"),
              testing::HasSubstr("will not issue for localhost"));
  EXPECT_THAT(warnings("accept_terms: true, names: [localhost], directory: 'https://ca.test/'"),
              testing::Not(testing::HasSubstr("will not issue")));
}

TEST_F(AcmeSection, AFileThatWinsAndAStorageOutOfReachDrawWarnings) {
  EXPECT_THAT(joined(load(file("accept_terms: true, names: [example.test]")).warnings),
              testing::HasSubstr("site.pem wins for example.test"));
  EXPECT_THAT(joined(load(file("accept_terms: true, names: [a.test]", "user: nobody")).warnings),
              testing::HasSubstr("the serving user cannot write in " + folder_.path()));
  EXPECT_THAT(joined(load(file("accept_terms: true, names: [a.test]")).warnings),
              testing::Not(testing::HasSubstr("cannot write")));
}

}  // namespace
}  // namespace twostep::config
