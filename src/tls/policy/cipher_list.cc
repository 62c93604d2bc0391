#include "tls/policy/cipher_list.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "tls/policy/cipher_names.h"

namespace twostep::tls {
namespace {

// Quotes and semicolons come along when a line is copied from another server's configuration.
constexpr std::string_view kSeparators = ":,; \t\r\n\"'";
constexpr std::string_view kTermEnds = ":,; \t\r\n\"'[]|@";

void append_name(std::string& names, std::string_view separator, std::string_view name) {
  if (!names.empty()) names += separator;
  names += name;
}

/// Applies the terms of a list in order, with the operators of OpenSSL's ciphers(1).
class Parser {
 public:
  explicit Parser(Version version) : version_(version) {}

  void read(size_t index, const CipherItem& item) {
    item_ = index;
    if (const auto* text = std::get_if<std::string>(&item)) {
      read_text(*text);
      if (in_group_) error("a \"[\" is not closed; write a group as [A|B]");
    } else {
      open_group();
      for (const std::string& member : std::get<std::vector<std::string>>(item)) read_text(member);
    }
    in_group_ = false;
    if (!ignored_.empty()) {
      warn(
          fmt::format("ignoring {}: no such suite is available with BoringSSL", std::exchange(ignored_, {})));
    }
  }

  ParsedCiphers finish() {
    item_ = 0;
    result_.list = list_for(version_);
    if (version_ == Version::kTls12) result_.tls13 = list_for(Version::kTls13);
    if (result_.errors.empty()) review();
    return std::move(result_);
  }

 private:
  struct Entry {
    const Suite* suite;
    size_t group;  // Neighbours with the same number are equally preferred.
  };

  void read_text(std::string_view text) {
    while (!text.empty()) {
      size_t length = 1;
      if (text[0] == '[') {
        open_group();
      } else if (text[0] == ']') {
        if (!std::exchange(in_group_, false)) error("a \"]\" has no \"[\"; write a group as [A|B]");
      } else if (text[0] == '|') {
        if (!in_group_) error("a \"|\" stands outside brackets; write a group as \"[A|B]\", with the quotes");
      } else if (kSeparators.find(text[0]) == std::string_view::npos) {
        length = std::min(text.find_first_of(kTermEnds, 1), text.size());
        apply(text.substr(0, length));
      }
      text.remove_prefix(length);
    }
  }

  void open_group() {
    if (std::exchange(in_group_, true)) error("groups cannot be nested; write one as [A|B|C]");
    ++group_;
  }

  void apply(std::string_view term) {
    if (term[0] == '@') return apply_command(term);
    const char operation = std::string_view("!-+").find(term[0]) != std::string_view::npos ? term[0] : '\0';
    if (operation != '\0' && in_group_)
      return error(fmt::format("{} stands inside a group; move it after the group", quote(term)));
    if (operation != '\0' && term.size() == 1)
      return error(fmt::format("{} stands alone; join it to a name, as in !CBC", quote(term)));

    const Result<SuiteSet> set = expand_cipher_term(term.substr(operation != '\0' ? 1 : 0), version_);
    if (!set) return error(set.error());
    const auto in_set = [&](const Entry& entry) { return set->test(entry.suite->index()); };
    if (operation == '\0') return add(term, *set);
    if (operation == '+') return move_to_end(in_set);
    std::erase_if(entries_, in_set);
    removed_ |= *set;
    if (operation == '!') banned_ |= *set;
  }

  void apply_command(std::string_view term) {
    if (equals_ignoring_case(term, "@STRENGTH")) {
      move_to_end([](const Entry& entry) { return key_bits(*entry.suite) < 256; });
    } else if (term.size() == 11 && to_lower(term).starts_with("@seclevel=") && term[10] >= '0' &&
               term[10] <= '5') {
      warn(fmt::format("ignoring {}: BoringSSL has no security levels", term));
    } else {
      error(fmt::format("unknown command {}; the only one that has an effect is @STRENGTH", quote(term)));
    }
  }

  void move_to_end(const auto& matches) {
    std::vector<Entry> moved;
    std::ranges::copy_if(entries_, std::back_inserter(moved), matches);
    std::erase_if(entries_, matches);
    size_t last_group = 0;
    for (const Entry& entry : moved) {
      // They leave their groups, but stay equal among themselves. An open group is still being filled.
      if (!in_group_ && std::exchange(last_group, entry.group) != entry.group) ++group_;
      entries_.push_back({entry.suite, in_group_ ? entry.group : group_});
    }
  }

  void add(std::string_view term, const SuiteSet& set) {
    if (set.none() && names_draft_chacha(term)) {
      return warn(
          fmt::format("ignoring {}: BoringSSL no longer has the draft of ChaCha20-Poly1305, so clients "
                      "that know only the draft get AES-GCM",
                      term));
    }
    if (set.none()) return append_name(ignored_, ", ", term);
    for (const Suite& suite : all_suites()) {
      if (!set[suite.index()] || banned_[suite.index()]) continue;
      if (suite.version() < version_)
        return error(fmt::format("{} is a TLS 1.2 suite; move it to ciphers", term));
      if (std::ranges::count(entries_, &suite, &Entry::suite) > 0) continue;
      entries_.push_back({&suite, in_group_ ? group_ : ++group_});
    }
  }

  CipherList list_for(Version version) const {
    CipherList list;
    size_t last_group = 0;
    for (const Entry& entry : entries_) {
      if (entry.suite->version() != version) continue;
      if (std::exchange(last_group, entry.group) != entry.group) list.groups.emplace_back();
      list.groups.back().push_back(entry.suite);
    }
    return list;
  }

  /// Points out what is legal but probably not what the operator wants.
  void review() {
    if (result_.list.empty()) {
      return error(fmt::format("the list leaves no TLS {} suite; {}", name(version_),
                               result_.tls13.empty()
                                   ? "add one, or remove the key to get the default"
                                   : "for TLS 1.3 alone, write ciphers_tls13 and min_version: \"1.3\""));
    }
    review_groups(result_.list, version_);
    if (!result_.tls13.empty()) review_groups(result_.tls13, Version::kTls13);

    std::string static_rsa;
    for (const Suite& suite : all_suites()) {
      if (suite.exchange == Exchange::kStaticRsa && result_.list.contains(suite)) {
        append_name(static_rsa, ", ", suite.openssl_name);
      }
      if (suite.version() != version_ && removed_[suite.index()] && result_.tls13.empty()) {
        warn(fmt::format("removing {} here leaves TLS 1.3 as it is; set ciphers_tls13", suite.name));
      }
    }
    if (!static_rsa.empty())
      warn(fmt::format("static RSA has no forward secrecy ({}); add !kRSA to leave it out", static_rsa));
  }

  void review_groups(const CipherList& list, Version version) {
    if (std::ranges::any_of(list.groups, mixes_families)) return;
    warn(
        fmt::format("no TLS {} group mixes AES-GCM and ChaCha20-Poly1305, so a client's hardware has no say; "
                    "write equally preferred suites as [A|B]",
                    name(version)));
  }

  void error(std::string text) { result_.errors.push_back({item_, std::move(text)}); }
  void warn(std::string text) { result_.warnings.push_back({item_, std::move(text)}); }

  Version version_;
  std::vector<Entry> entries_;
  SuiteSet removed_;
  SuiteSet banned_;  // Removed for good.
  size_t group_ = 0;
  bool in_group_ = false;
  size_t item_ = 0;
  std::string ignored_;  // The current item's terms that stand for no suite.
  ParsedCiphers result_;
};

}  // namespace

bool mixes_families(const SuiteGroup& group) {
  const auto has = [&](Family family) { return std::ranges::count(group, family, &Suite::family) > 0; };
  return has(Family::kAes) && has(Family::kChaCha);
}

CipherList CipherList::defaults(Version version) {
  if (version == Version::kTls13) return {{{find_suite(0x1301), find_suite(0x1303)}, {find_suite(0x1302)}}};
  return {{{find_suite(0xC02B), find_suite(0xCCA9), find_suite(0xC02F), find_suite(0xCCA8)},
           {find_suite(0xC02C)},
           {find_suite(0xC030)}}};
}

bool CipherList::contains(const Suite& suite) const {
  return std::ranges::any_of(groups,
                             [&](const SuiteGroup& group) { return std::ranges::count(group, &suite) > 0; });
}

std::string CipherList::to_string() const {
  std::string text;
  for (const SuiteGroup& group : groups) {
    std::string members;
    for (const Suite* suite : group) append_name(members, "|", suite->openssl_name);
    append_name(text, ":", group.size() > 1 ? fmt::format("[{}]", members) : members);
  }
  return text;
}

ParsedCiphers parse_ciphers(std::string_view text, Version version) {
  const CipherItem item = std::string(text);
  return parse_ciphers(std::span(&item, 1), version);
}

ParsedCiphers parse_ciphers(std::span<const CipherItem> items, Version version) {
  Parser parser(version);
  for (size_t index = 0; index < items.size(); ++index) parser.read(index, items[index]);
  return parser.finish();
}

}  // namespace twostep::tls
