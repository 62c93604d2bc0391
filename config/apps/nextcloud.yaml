# Nextcloud at https://cloud.example.test.
#
# It still needs a web server behind twostep, which speaks no FastCGI and serves no folders. Keep Apache, or nginx
# with PHP-FPM, on a plain port of loopback. The `apache` and all-in-one container images have one inside.
#
# In config.php, add cloud.example.test to 'trusted_domains' and twostep's address to 'trusted_proxies', and set
# 'overwriteprotocol' => 'https'.
listeners:
  - address: ":443"
    http3: true
    route_defaults:
      response_headers:
        set: {Strict-Transport-Security: max-age=15552000}
    routes:
      # Uploads stream through, and only Nextcloud limits their size.
      - upstream: nextcloud
        request_headers:
          template: {X-Real-IP: "${client_address}"}
        timeouts: {upstream: 61m} # Joining a large upload's chunks is slow. Keep this above PHP's time limit.

      # Calendar and contact apps start here. The web server behind would send them to an http:// address.
      - {path: /.well-known/caldav, redirect: &dav {to: /remote.php/dav/, status: 301}}
      - {path: /.well-known/carddav, redirect: *dav}
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [cloud.example.test], accept_terms: true}
upstreams:
  nextcloud:
    servers: [127.0.0.1:8080]
log:
  access: stdout # A public share's token is in its path, and so in this log.
  redact_query: [requesttoken, token, access_token, code]
