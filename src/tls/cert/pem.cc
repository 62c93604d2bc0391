#include "tls/cert/pem.h"

#include <algorithm>
#include <cctype>
#include <iterator>

#include <fmt/core.h>
#include <openssl/base64.h>

#include "base/bytes.h"
#include "base/text.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kBegin = "-----BEGIN ";
constexpr std::string_view kEnd = "-----END ";
constexpr std::string_view kDashes = "-----";
constexpr std::string_view kLineEnds = "\r\n";

std::optional<std::string> from_base64(std::string_view digits) {
  std::string bytes(digits.size(), '\0');
  size_t size = 0;
  if (!EVP_DecodeBase64(reinterpret_cast<uint8_t*>(bytes.data()), &size, bytes.size(),
                        as_bytes(digits).data(), digits.size())) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

/// Empties the lines that start with `#`.
std::string without_comments(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of(kLineEnds));
    if (!trim(line).starts_with('#')) kept += line;
    kept += text.substr(line.size(), 1);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return kept;
}

/// Takes the headers of a key in OpenSSL's old format (RFC 1421 §4.6.1.3) from `body`. Line breaks may be
/// lost, so the IV ends where its cipher says.
std::string take_cipher_headers(std::string_view& body) {
  const size_t start = body.find("DEK-Info:");
  const size_t comma = body.find(',', start);
  if (comma == std::string_view::npos) return {};
  const std::string_view field = body.substr(start, comma - start);
  std::string_view iv = body.substr(comma + 1, field.find("DES") == std::string_view::npos ? 32 : 16);
  iv = iv.substr(0, iv.find_first_not_of("0123456789ABCDEFabcdef"));
  body.remove_prefix(comma + 1 + iv.size());
  return fmt::format("Proc-Type: 4,ENCRYPTED\n{},{}\n", field, iv);
}

void add_body(PemBlock& block, std::string_view body) {
  block.headers = take_cipher_headers(body);
  while (!body.empty()) {
    const std::string_view line = body.substr(0, body.find_first_of(kLineEnds));
    body.remove_prefix(std::min(line.size() + 1, body.size()));
    if (line.find(':') != std::string_view::npos) {
      block.headers.append(trim(line)).push_back('\n');
    } else {
      std::ranges::copy_if(line, std::back_inserter(block.base64), [](char c) { return c > ' '; });
    }
  }
}

/// Takes a block from `rest`, which starts at its label. Nothing if the label runs into the next block.
std::optional<PemBlock> take_block(std::string_view& rest) {
  const auto take_until_dashes = [&rest] {
    const std::string_view taken = rest.substr(0, rest.find(kDashes));
    rest.remove_prefix(taken.size());
    return taken;
  };
  PemBlock block{.label = std::string(take_until_dashes())};
  if (rest.empty()) return block;
  if (rest.starts_with(kBegin)) return std::nullopt;
  rest.remove_prefix(kDashes.size());
  add_body(block, take_until_dashes());
  block.complete = rest.starts_with(fmt::format("-----END {}-----", block.label));
  if (block.complete) rest.remove_prefix(kEnd.size());
  return block;
}

}  // namespace

std::string only_ascii(std::string_view contents) {
  std::string text;
  std::ranges::copy_if(contents, std::back_inserter(text), [](uint8_t c) { return c != 0 && c < 0x80; });
  return text;
}

std::string decode_loose_base64(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find('='));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    std::string digits;
    std::ranges::copy_if(part, std::back_inserter(digits),
                         [](uint8_t c) { return std::isalnum(c) != 0 || c == '+' || c == '/'; });
    digits.append((4 - digits.size() % 4) % 4, '=');
    const std::optional<std::string> bytes = from_base64(digits);
    if (!bytes) return {};
    decoded += *bytes;
  }
  return decoded;
}

std::optional<std::string> PemBlock::decode() const { return complete ? from_base64(base64) : std::nullopt; }

std::string PemBlock::to_text() const {
  constexpr size_t kLineLength = 64;
  std::string text = fmt::format("-----BEGIN {}-----\n{}{}", label, headers, headers.empty() ? "" : "\n");
  for (size_t at = 0; at < base64.size(); at += kLineLength)
    text.append(base64, at, kLineLength).push_back('\n');
  return text + fmt::format("-----END {}-----\n", label);
}

PemFile split_pem(std::string_view contents) {
  const std::string text = without_comments(only_ascii(contents));
  std::string_view rest = text;
  PemFile file;
  const auto note_damage = [&](const char* at) {
    if (file.damaged_line == 0) file.damaged_line = 1 + std::count(text.data(), at, '\n');
  };
  while (true) {
    const std::string_view between = rest.substr(0, rest.find(kBegin));
    if (const size_t end = between.find(kEnd); end != std::string_view::npos) note_damage(&between[end]);
    if (between.size() == rest.size()) return file;
    rest.remove_prefix(between.size() + kBegin.size());
    const char* label = rest.data();
    std::optional<PemBlock> block = take_block(rest);
    if (!block || !block->complete) note_damage(label);
    if (block) file.blocks.push_back(*std::move(block));
  }
}

}  // namespace twostep::tls
