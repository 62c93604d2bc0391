# Gitea at https://git.example.test, with Git over HTTPS, LFS and the package registries. It needs no other web
# server. Git over SSH does not pass through twostep.
#
# Under [server] in app.ini, set ROOT_URL = https://git.example.test/ and HTTP_ADDR = 127.0.0.1.
# Gitea needs a %2F in a path to stay encoded, and twostep leaves it so.
listeners:
  - address: ":443"
    http3: true
    routes:
      - upstream: gitea
        max_body: 512MiB # The largest push, LFS object or image layer.
        request_headers:
          template: {X-Real-IP: "${client_address}"}
        timeouts: {upstream: 10m} # Packing a large repository can keep Gitea quiet for minutes.
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [git.example.test], accept_terms: true}
upstreams:
  gitea:
    servers: [127.0.0.1:3000]
log:
  access: stdout
  redact_query: [token, access_token, code]
