#include "acme/subject.h"

#include <algorithm>

#include <fmt/format.h>

#include "acme/protocol/jose.h"
#include "base/address.h"
#include "base/text.h"

namespace twostep::acme {

std::vector<Subject> Subject::from_names(std::span<const std::string> names) {
  std::vector<Subject> subjects;
  Subject addresses;
  for (const std::string& name : names) {
    if (IpAddress::parse(name)) {
      addresses.names.push_back(name);
    } else {
      subjects.push_back({{name}});
    }
  }
  std::ranges::sort(addresses.names);
  if (!addresses.names.empty()) subjects.push_back(std::move(addresses));
  return subjects;
}

bool Subject::is_addresses() const { return IpAddress::parse(label()).has_value(); }

std::string Subject::file_stem() const { return acme::file_stem(fmt::to_string(fmt::join(names, " "))); }

std::string file_stem(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string stem(name.substr(0, kLongest));
  std::ranges::replace_if(stem, [](char c) { return !is_alphanumeric(c) && c != '-' && c != '.'; }, '_');
  if (stem == name) return stem;
  return fmt::format("{}_{:016x}", stem, short_digest(name));
}

std::string validation_name(const std::string& name) {
  const std::optional<IpAddress> ip = IpAddress::parse(name);
  if (!ip) return name;
  const auto& bytes = ip->bytes;
  if (ip->is_v4()) return fmt::format("{}.{}.{}.{}.in-addr.arpa", bytes[15], bytes[14], bytes[13], bytes[12]);
  std::string reversed;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
    reversed += fmt::format("{:x}.{:x}.", *byte & 15, *byte >> 4);
  return reversed + "ip6.arpa";
}

}  // namespace twostep::acme
