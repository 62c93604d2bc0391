#include "tls/ticket/secret_file.h"

#include <algorithm>
#include <charconv>
#include <sstream>
#include <vector>

#include <fmt/format.h>
#include <openssl/mem.h>
#include <openssl/rand.h>

#include "base/file.h"
#include "tls/cert/pem.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kMagic = "twostep-ticket-secret";
constexpr std::string_view kVersion = "1";
constexpr size_t kMaxSecretFileSize = 64 << 10;

/// The words outside comments. Lines mean nothing more, because YAML and secret stores fold them.
std::vector<std::string> words_of(std::string_view contents) {
  std::istringstream lines(only_ascii(contents));
  std::vector<std::string> words;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream uncommented(line.substr(0, line.find('#')));
    for (std::string word; uncommented >> word;) words.push_back(word);
  }
  return words;
}

std::optional<TicketSecret> from_hex(std::string_view hex) {
  TicketSecret secret;
  if (hex.size() != 2 * secret.bytes.size()) return std::nullopt;
  const char* digits = hex.data();
  for (uint8_t& byte : secret.bytes) {
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    digits += 2;
  }
  return secret;
}

std::string line_for(std::string_view role, const std::optional<TicketSecret>& secret) {
  return secret ? fmt::format("{} {:02x}\n", role, fmt::join(secret->bytes, "")) : "";
}

}  // namespace

TicketSecret TicketSecret::random() {
  TicketSecret secret;
  RAND_bytes(secret.bytes.data(), secret.bytes.size());
  return secret;
}

TicketSecret::~TicketSecret() { OPENSSL_cleanse(bytes.data(), bytes.size()); }

Result<TicketSecrets> TicketSecrets::load(const std::string& path) {
  return read_file(path, kMaxSecretFileSize).and_then([&](const std::string& text) {
    return parse(text).map_error([&](const std::string& error) { return fmt::format("{} {}", path, error); });
  });
}

// No message repeats the file's text, which may be a secret.
Result<TicketSecrets> TicketSecrets::parse(std::string_view text) {
  const std::vector<std::string> words = words_of(text);
  if (!words.empty() && words[0].starts_with("dHdvc3RlcC10aWNrZXQt")) {
    return fail("is a ticket secret file in base64; decode it once more");
  }
  if (words.size() < 2 || words[0] != kMagic) {
    return fail("is not a ticket secret file; make one under a new name with `twostep ticket-key FILE`");
  }
  if (words[1] != kVersion) return fail("is in a newer format than version {}; upgrade twostep", kVersion);

  std::optional<TicketSecret> current, next, previous;
  for (size_t i = 2; i < words.size(); i += 2) {
    const std::string& role = words[i];
    auto* slot = role == "current"    ? &current
                 : role == "next"     ? &next
                 : role == "previous" ? &previous
                                      : nullptr;
    if (slot == nullptr)
      return fail("is damaged: each secret must follow current, next or previous; copy it again");
    if (slot->has_value()) return fail("has two {} secrets; keep one", role);
    if (i + 1 < words.size()) *slot = from_hex(words[i + 1]);
    if (!slot->has_value())
      return fail("is damaged: the {} secret is not 64 hex digits; copy it again", role);
  }
  if (!current) return fail("has no current secret; copy it again");
  return TicketSecrets{*current, next, previous};
}

std::string TicketSecrets::to_text() const {
  return fmt::format("{} {}\n{}{}{}", kMagic, kVersion, line_for("current", current), line_for("next", next),
                     line_for("previous", previous));
}

}  // namespace twostep::tls
