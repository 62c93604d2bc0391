#include "tls/server/session.h"

#include "tls/cert/credential.h"

namespace twostep::tls {

std::string_view Session::version_name() const {
  return choice.suite != nullptr ? name(choice.suite->version()) : "";
}

std::string_view Session::suite_name() const { return choice.suite != nullptr ? choice.suite->name : ""; }

bool Session::certificate_covers(std::string_view host) const {
  return credential != nullptr && credential->covers(host);
}

}  // namespace twostep::tls
