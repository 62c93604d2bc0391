#include <cstdlib>
#include <map>

#include <fmt/core.h>

#include "targets.h"

namespace twostep::fuzz {

void require(bool holds, std::source_location where) {
  if (holds) return;
  fmt::print(stderr, "{}:{}: a property does not hold\n", where.file_name(), where.line());
  std::abort();
}

std::string material_folder() {
  const char* folder = std::getenv("FUZZ_MATERIAL");
  require(folder != nullptr);
  return folder;
}

}  // namespace twostep::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace twostep::fuzz;
  static const auto target = [] {
    const std::map<std::string_view, void (*)(twostep::Bytes)> targets = {
        {"hello", hello},
        {"records", records},
        {"ocsp", ocsp},
        {"crl", crl},
        {"acme", acme_replies},
        {"cipher_list", cipher_list},
        {"kernels", kernels},
        {"http1_request", http1_request},
        {"http1_response", http1_response},
        {"http2", http2},
#if TWOSTEP_HAS_HTTP3
        {"datagrams", datagrams},
#endif
        {"proxy_header", proxy_header},
        {"configuration", configuration},
        {"clients", clients},
    };
    const char* name = std::getenv("FUZZ_TARGET");
    require(name != nullptr && targets.contains(name));
    return targets.at(name);
  }();
  target({data, size});
  return 0;
}
