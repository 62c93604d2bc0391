#include "request/variables.h"

namespace twostep::request {

std::string_view Variables::operator[](const config::Variable& variable) {
  using enum config::Variable::Kind;
  const std::string_view target = record_.target;
  switch (variable.kind) {
    case kClientAddress: return made_ = record_.client ? record_.client->to_string() : "";
    // Behind a proxy, the port would be the proxy's.
    case kClientPort:
      return made_ = peer_.address && record_.client == peer_.address->ip
                         ? std::to_string(peer_.address->port)
                         : "";
    case kHost: return record_.host;
    case kMethod: return request_ != nullptr ? request_->method : std::string_view();
    case kPath: return target.substr(0, target.find('?'));
    case kQuery: return target.substr(std::min(target.find('?'), target.size() - 1) + 1);
    case kTarget: return target;
    case kRequestId: return record_.id;
    case kProtocol: return request_ != nullptr ? name(request_->version) : "tcp";
    case kHeader: return record_.fields.find(variable.header).value_or("");
    default: return peer_.session ? of_session(variable.kind) : "";
  }
}

std::string_view Variables::of_session(config::Variable::Kind kind) const {
  using enum config::Variable::Kind;
  const tls::Session& session = *peer_.session;
  switch (kind) {
    case kServerName: return session.server_name;
    case kTlsVersion: return session.version_name();
    case kTlsSuite: return session.suite_name();
    case kTlsFingerprint: return session.fingerprint.text();
    case kClientSubject:
      return session.client && (request_ == nullptr || record_.has_certificate) ? session.client->subject
                                                                                : std::string_view();
    default: return {};
  }
}

}  // namespace twostep::request
