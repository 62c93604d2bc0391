#include "config/compression.h"

#include <algorithm>

#include "base/text.h"
#include "config/scalars.h"
#include "config/sections/sections.h"
#include "http/syntax.h"

namespace twostep::config {
namespace {

Result<std::string> parse_type_pattern(std::string_view text) {
  if (text == "*" || text == "*/*") return "*";
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos || !http::is_token(text.substr(0, slash)) ||
      !http::is_token(text.substr(slash + 1)) || std::ranges::count(text, '*') > 1) {
    return fail("{} is not a media type; write one such as text/html or text/*, without parameters",
                quote(text));
  }
  if (http::is_message_stream(text))
    return fail("{} is never compressed, so that no message waits; remove it", quote(text));
  return to_lower(text);
}

std::vector<compression::Coding> read_encodings(const Value& value) {
  std::vector<compression::Coding> encodings;
  for (const Value& word : value.words("list some of zstd, br and gzip, or write compress: false")) {
    compression::Coding coding{};
    if (word.choose(coding, compression::kCodingNames) && std::ranges::count(encodings, coding) == 0)
      encodings.push_back(coding);
  }
  return encodings;
}

void read_levels(const Value& value, Compression& settings) {
  Section section(value);
  for (const compression::Coding coding : compression::kCodings) {
    section[name(coding)].read(settings.levels[index(coding)],
                               Count{1, static_cast<uint64_t>(highest_level(coding))});
  }
}

}  // namespace

std::shared_ptr<const Compression> read_compression(const Value& value) {
  if (!value || value.is_off()) return nullptr;
  auto settings = std::make_shared<Compression>();
  if (value.is_on()) return settings;
  if (!value.is(YamlNode::Kind::kMap)) {
    value.error("compress: this is not a flag; write true, false, or a map such as {{encodings: [gzip]}}");
    return nullptr;
  }
  Section section(value);
  if (const Value encodings = section["encodings"]) settings->encodings = read_encodings(encodings);
  read_levels(section["levels"], *settings);
  if (const Value types = section["types"]) {
    settings->types = Value::read_each<std::string>(
        types.words("list types such as text/html, or remove the key for the usual ones"),
        parse_type_pattern);
  }
  section["min_size"].read(settings->min_size, Size{});
  return settings;
}

}  // namespace twostep::config
