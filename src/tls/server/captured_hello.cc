#include "tls/server/captured_hello.h"

#include <vector>

#include <openssl/ssl3.h>

#include "base/text.h"
#include "tls/record/options.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kPunctuation = " \t\r\n:,;-\\\"'[]{}";
constexpr size_t kDumpLineBytes = 16;

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    words.push_back(text.substr(start, text.find_first_of(separators, start) - start));
    start += words.back().size();
  }
  return words;
}

/// Appends the digits of "1603", "0x16", "0x3" or the "x16" of "\x16". False if `word` is no hex.
bool append_digits(std::string& digits, std::string_view word) {
  const size_t prefix = word.starts_with("0x") || word.starts_with("0X") ? 2 : word.starts_with('x') ? 1 : 0;
  word.remove_prefix(prefix);
  if (word.empty() || word.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos)
    return false;
  if (prefix > 0 && word.size() == 1) digits += '0';
  digits += word;
  return true;
}

Result<std::string> plain_digits(std::string_view text) {
  std::string digits;
  for (const std::string_view word : split(text, kPunctuation)) {
    if (!append_digits(digits, word))
      return fail("{} is not hex; give TLS records or QUIC datagrams, raw or as hex",
                  quote(word.substr(0, 40)));
  }
  return digits;
}

/// Each line holds an offset, up to 16 bytes, and perhaps the same bytes as text.
Result<std::string> dump_digits(std::string_view text) {
  std::string digits;
  for (const std::string_view line : split(text, "\r\n")) {
    if (trim(line) == "*") return fail("the dump leaves out repeated lines; make it again with -v");
    const std::vector<std::string_view> words = split(line, " \t:-");
    const size_t end = digits.size() + 2 * kDumpLineBytes;
    for (size_t index = 1; index < words.size() && digits.size() < end; ++index) {
      if (words[index].size() % 2 != 0 || !append_digits(digits, words[index])) break;
    }
  }
  return digits;
}

Result<std::string> decode_hex(std::string_view text) {
  // No record begins with a zero, but every dump does.
  Result<std::string> digits = trim(text).starts_with("0000") ? dump_digits(text) : plain_digits(text);
  if (!digits) return digits;
  if (digits->size() % 2 != 0) return fail("the hex has an odd number of digits; copy it again, whole");
  std::string bytes(digits->size() / 2, '\0');
  for (size_t index = 0; index < bytes.size(); ++index) {
    bytes[index] = static_cast<char>(std::stoi(digits->substr(2 * index, 2), nullptr, 16));
  }
  return bytes;
}

std::string in_records(std::string_view message) {
  std::string records;
  for (size_t start = 0; start < message.size(); start += kMaxRecordPlaintext) {
    const std::string_view part = message.substr(start, kMaxRecordPlaintext);
    records += {SSL3_RT_HANDSHAKE, 3, 1, static_cast<char>(part.size() >> 8), static_cast<char>(part.size())};
    records += part;
  }
  return records;
}

}  // namespace

bool is_quic_packet(std::string_view bytes) {
  return !bytes.empty() && (bytes[0] & 0x80) != 0 && bytes.substr(1).starts_with({"\0\0\0\1", 4});
}

Result<std::string> read_captured_hello(std::string_view capture) {
  if (capture.starts_with("\xFF\xFE") || capture.starts_with("\xFE\xFF"))
    return fail("it is UTF-16; save it as UTF-8");
  if (capture.starts_with("\xEF\xBB\xBF")) capture.remove_prefix(3);
  if (trim(capture).empty()) return fail("it is empty; give TLS records or QUIC datagrams, raw or as hex");

  // Every hello holds a version, whose first byte is 3, and no text does.
  const bool is_raw = is_quic_packet(capture) || capture.find('\x03') != std::string_view::npos;
  Result<std::string> bytes = is_raw ? std::string(capture) : decode_hex(capture);
  if (bytes && bytes->starts_with(char{SSL3_MT_CLIENT_HELLO})) return in_records(*bytes);
  return bytes;
}

}  // namespace twostep::tls
