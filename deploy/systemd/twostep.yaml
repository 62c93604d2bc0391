# The service's configuration. After an edit: systemctl reload twostep
# The reference is /usr/share/doc/twostep/docs/configuration.md.
#
# It starts without a certificate. To get one, and have it renewed:
#   certbot certonly --webroot -w /var/lib/twostep/acme -d example.test \
#     --deploy-hook /usr/share/twostep/certbot-hook
listeners:
  - address: ":443"
    name: https
    upstream: app
    http3: true # Open UDP port 443 in the firewall too.
  - address: ":80"
    name: http
    mode: redirect
    acme_webroot: /var/lib/twostep/acme

tls:
  # NAME.pem holds the key and chain for NAME, and the group twostep must be able to read it.
  certificate_directory: /etc/twostep/certs

upstreams:
  app:
    servers: [127.0.0.1:8080] # Your application.

metrics:
  address: 127.0.0.1:9145 # It has no login: keep it private.
