// BoringSSL's own parser will not do for pasted lists: it either rejects OpenSSL's vocabulary or ignores
// typos, and what its aliases bring in depends on its version. So the vocabulary is spelled out here.
#include "tls/policy/cipher_names.h"

#include <regex.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace twostep::tls {
namespace {

using Names = std::vector<std::string_view>;

struct Alias {
  Names names;
  bool (*matches)(const Suite&);
};

const std::vector<Alias>& aliases() {
  using enum Bulk;
  using enum Exchange;
  using S = const Suite&;
  static const std::vector<Alias> kAliases = {
      {{"ALL", "DEFAULT", "HIGH"}, [](S) { return true; }},
      {{"ECDHE", "EECDH", "ECDH", "kECDHE", "kEECDH"},
       [](S s) { return s.exchange == kEcdheEcdsa || s.exchange == kEcdheRsa; }},
      {{"ECDSA", "aECDSA"}, [](S s) { return s.exchange == kEcdheEcdsa; }},
      {{"aRSA"}, [](S s) { return s.exchange == kEcdheRsa || s.exchange == kStaticRsa; }},
      {{"RSA", "kRSA"}, [](S s) { return s.exchange == kStaticRsa; }},
      {{"AES", "FIPS"}, [](S s) { return s.bulk != kChaCha20Poly1305; }},
      {{"AES128"}, [](S s) { return key_bits(s) == 128; }},
      {{"AES256"}, [](S s) { return key_bits(s) == 256 && s.bulk != kChaCha20Poly1305; }},
      {{"AESGCM"}, [](S s) { return s.family() == Family::kAes; }},
      {{"CHACHA20"}, [](S s) { return s.family() == Family::kChaCha; }},
      // A hash stands for a MAC and a version for the oldest that has the suite, so these mean CBC.
      {{"CBC", "SHA", "SHA1"}, [](S s) { return s.bulk == kAesCbc; }},
      {{"SSLv3"}, [](S s) { return s.bulk == kAesCbc && s.exchange == kStaticRsa; }},
      {{"TLSv1", "TLSv1.0"}, [](S s) { return s.bulk == kAesCbc && s.exchange != kStaticRsa; }},
      {{"TLSv1.2"}, [](S s) { return s.bulk != kAesCbc && s.version() == Version::kTls12; }},
      {{"TLSv1.3"}, [](S s) { return s.version() == Version::kTls13; }},
      {{"3DES",
        "ADH",
        "AECDH",
        "AESCCM",
        "AESCCM8",
        "ARIA",
        "ARIA128",
        "ARIA256",
        "ARIAGCM",
        "CAMELLIA",
        "CAMELLIA128",
        "CAMELLIA256",
        "CHACHA20-draft",
        "COMPLEMENTOFALL",
        "COMPLEMENTOFDEFAULT",
        "DES",
        "DH",
        "DHE",
        "DHEPSK",
        "DSS",
        "ECDHEPSK",
        "EDH",
        "EXP",
        "EXPORT",
        "EXPORT40",
        "EXPORT56",
        "GOST89MAC",
        "GOST94",
        "IDEA",
        "KRB5",
        "LOW",
        "MD5",
        "MEDIUM",
        "NULL",
        "PSK",
        "RC2",
        "RC4",
        "RSAPSK",
        "SEED",
        "SHA256",
        "SHA384",
        "SRP",
        "SSLv2",
        "TLSv1.1",
        "aDH",
        "aDSS",
        "aECDH",
        "aGOST",
        "aNULL",
        "aPSK",
        "aSRP",
        "eNULL",
        "kDH",
        "kDHE",
        "kDHEPSK",
        "kDHd",
        "kDHr",
        "kECDH",
        "kECDHEPSK",
        "kECDHe",
        "kECDHr",
        "kEDH",
        "kGOST",
        "kPSK",
        "kRSAPSK",
        "kSRP"},
       [](S) { return false; }},
  };
  return kAliases;
}

struct Synonym {
  std::string_view name;
  uint16_t id;
};

// Go's spellings, and those of early TLS 1.3 stacks.
constexpr Synonym kSynonyms[] = {
    {"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", 0xCCA9},
    {"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", 0xCCA8},
    {"AEAD-AES128-GCM-SHA256", 0x1301},
    {"AEAD-AES256-GCM-SHA384", 0x1302},
    {"AEAD-CHACHA20-POLY1305-SHA256", 0x1303},
    {"TLS13-AES-128-GCM-SHA256", 0x1301},
    {"TLS13-AES-256-GCM-SHA384", 0x1302},
    {"TLS13-CHACHA20-POLY1305-SHA256", 0x1303},
};

constexpr const char* kDraftChaCha =
    "^((ECDHE-(RSA|ECDSA)|DHE-RSA)-CHACHA20-POLY1305-(OLD|D|DRAFT)"
    "|OLD_TLS_(ECDHE_(RSA|ECDSA)|DHE_RSA)_WITH_CHACHA20_POLY1305_SHA256"
    "|TLS_(ECDHE_(RSA|ECDSA)|DHE_RSA)_WITH_CHACHA20_POLY1305(_SHA256)?_OLD"
    "|(.+[+])?CHACHA20-DRAFT)$";

// The other real suites, exactly enough that a typo in a name that we do have is still an error.
constexpr const char* kOtherSuites =
    "^(ECDHE?-(RSA|ECDSA)-(AES|CAMELLIA)(128-(GCM-SHA256|SHA|SHA256)|256-(GCM-SHA384|SHA|SHA384))"
    "|ECDHE(-ECDSA)?-ARIA(128-GCM-SHA256|256-GCM-SHA384)"
    "|((DHE?-(RSA|DSS)|ADH)-)?(AES|CAMELLIA|ARIA)(128-(GCM-SHA256|SHA|SHA256)|256-(GCM-SHA384|SHA|SHA256))"
    "|((DHE-RSA|ECDHE-ECDSA)-)?AES(128|256)-CCM8?"
    "|DHE-RSA-CHACHA20-POLY1305"
    "|TLS_(RSA|DHE?_(RSA|DSS|ANON)|ECDHE?_(RSA|ECDSA|ANON))_WITH_(AES|CAMELLIA|ARIA)_"
    "(128_(GCM_SHA256|CBC_SHA(256)?|CCM(_8)?)|256_(GCM_SHA384|CBC_SHA(256|384)?|CCM(_8)?))"
    "|TLS_DHE_RSA_WITH_CHACHA20_POLY1305_SHA256"
    "|TLS(13)?[-_]AES[-_]128[-_]CCM([-_]8)?[-_]SHA256"
    "|TLS_EMPTY_RENEGOTIATION_INFO_SCSV"
    "|(.+[-_])?(PSK|SRP|KRB5|AECDH)[-_].+"
    "|(.+[-_])?(DES[-_]CBC3?|3DES_EDE_CBC|RC4(_128)?|RC2-CBC|NULL|SEED(_CBC)?|IDEA[-_]CBC)[-_](MD5|SHA(256|"
    "384)?))$";

/// An extended regular expression that ignores case.
class Pattern {
 public:
  explicit Pattern(const char* source) {
    if (regcomp(&compiled_, source, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0) throw std::bad_alloc();
  }
  ~Pattern() { regfree(&compiled_); }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;

  bool matches(std::string_view text) const {
    return regexec(&compiled_, std::string(text).c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
};

bool names_other_suite(std::string_view word) {
  static const Pattern kPattern(kOtherSuites);
  return kPattern.matches(word);
}

const Suite* suite_named(std::string_view word) {
  for (const Suite& suite : all_suites()) {
    if (equals_ignoring_case(word, suite.name) || equals_ignoring_case(word, suite.openssl_name))
      return &suite;
  }
  for (const Synonym& synonym : kSynonyms) {
    if (equals_ignoring_case(word, synonym.name)) return find_suite(synonym.id);
  }
  return nullptr;
}

std::optional<SuiteSet> expand_alias(std::string_view word, Version version) {
  const auto is_word = [&](std::string_view name) { return equals_ignoring_case(word, name); };
  // Case alone tells OpenSSL's kECDHe, a static exchange, from kECDHE.
  if (word == "kECDHe") return SuiteSet();
  for (const Alias& alias : aliases()) {
    if (std::ranges::none_of(alias.names, is_word)) continue;
    SuiteSet set;
    for (const Suite& suite : all_suites())
      set[suite.index()] = suite.version() == version && alias.matches(suite);
    return set;
  }
  return std::nullopt;
}

std::string remedy_for(std::string_view word) {
  Names known;
  for (const Suite& suite : all_suites()) {
    // A name that was cut short is further from the whole than `nearest` looks.
    for (const std::string_view name : {suite.openssl_name, suite.name}) {
      if (word.size() > name.size() / 2 && starts_with_ignoring_case(name, word)) {
        return fmt::format("did you mean {}?", name);
      }
      known.push_back(name);
    }
  }
  for (const Alias& alias : aliases()) known.insert(known.end(), alias.names.begin(), alias.names.end());
  if (const auto meant = nearest(word, known)) return fmt::format("did you mean {}?", *meant);
  return "write a suite's OpenSSL or IANA name, or an alias such as ECDHE+AESGCM";
}

Result<SuiteSet> expand_word(std::string_view word, Version version) {
  if (const Suite* suite = suite_named(word)) return SuiteSet().set(suite->index());
  if (const auto set = expand_alias(word, version)) return *set;
  if (names_other_suite(word) || names_draft_chacha(word)) return SuiteSet();
  return fail("unknown cipher {}; {}", quote(word), remedy_for(word));
}

}  // namespace

Result<SuiteSet> expand_cipher_term(std::string_view term, Version version) {
  SuiteSet common = SuiteSet().set();
  for (size_t start = 0; start <= term.size();) {
    const size_t end = std::min(term.find('+', start), term.size());
    if (end == start) return fail("a name is missing in {}; write it like ECDHE+AESGCM", quote(term));
    Result<SuiteSet> set = expand_word(term.substr(start, end - start), version);
    if (!set) return set;
    common &= *set;
    start = end + 1;
  }
  return common;
}

bool names_draft_chacha(std::string_view term) {
  static const Pattern kPattern(kDraftChaCha);
  return kPattern.matches(term);
}

int key_bits(const Suite& suite) { return suite.name.find("AES_128") != std::string_view::npos ? 128 : 256; }

}  // namespace twostep::tls
