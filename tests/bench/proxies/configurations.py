"""Each server's configuration file, and the flags that come before its path."""

# Peers are tuned as a careful operator would: upstream keep-alive, large buffers, no access log.
# h2o's separate signing process is off, because it costs CPU.
CONFIGS = {
    "twostep": """
workers: %(workers)d
listeners: [{address: "%(address)s:%(port)d", mode: %(mode)s, upstream: app%(listener)s}]
tls: {certificates: [{cert: %(dir)s/%(key)s.crt, key: %(dir)s/%(key)s.key}]%(tls)s}
upstreams: {app: {servers: ["127.0.0.1:%(origin)d"]%(upstream)s}}
%(more)s
%(http3)s
""",
    "nginx": """
user nobody nogroup; daemon off; master_process off; pid %(dir)s/%(port)d.pid; error_log stderr;
events { worker_connections 16000; }
http { access_log off; keepalive_requests 10000000;
  client_body_temp_path %(dir)s/t; proxy_temp_path %(dir)s/t; fastcgi_temp_path %(dir)s/t;
  uwsgi_temp_path %(dir)s/t; scgi_temp_path %(dir)s/t;
  upstream app { server 127.0.0.1:%(origin)d; keepalive 256; keepalive_requests 10000000; }
  server { listen %(address)s:%(port)d ssl http2 backlog=4096; ssl_protocols TLSv1.2 TLSv1.3; %(http3)s
    ssl_certificate %(dir)s/%(key)s.crt; ssl_certificate_key %(dir)s/%(key)s.key;
    location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $remote_addr; proxy_buffering %(nginx_buffering)s;
      proxy_buffer_size 128k; proxy_buffers 4 128k; %(nginx_location)s
      proxy_request_buffering off; client_body_buffer_size 128k; client_max_body_size 0; }
    %(nginx_server)s } }
""",
    "haproxy": """
global
  nbthread 1
  maxconn 8000
  tune.bufsize 65536
defaults
  mode %(mode)s
  timeout connect 5s
  timeout client 75s
  timeout server 75s
%(http3)s
listen app
  bind %(address)s:%(port)d ssl crt %(dir)s/%(key)s.pem %(haproxy_alpn)s
  %(haproxy_http)s
  server origin 127.0.0.1:%(origin)d
""",
    "h2o": """
num-threads: 1
max-connections: 16000
http1-request-timeout: 75
listen: &tcp
  host: %(address)s
  port: %(port)d
  ssl: {certificate-file: %(dir)s/%(key)s.crt, key-file: %(dir)s/%(key)s.key, ocsp-update-interval: 0,
             neverbleed: OFF}
%(http3)s
hosts:
  default:
    paths:
      /:
        proxy.reverse.url: http://127.0.0.1:%(origin)d/
        proxy.timeout.keepalive: 60000
""",
    "caddy": """
{
  admin off
  auto_https off
  persist_config off
  ocsp_stapling off
  servers {
    protocols h1 h2 %(http3)s
  }
}
https://:%(port)d {
  bind %(address)s
  tls %(dir)s/%(key)s.crt %(dir)s/%(key)s.key
  reverse_proxy 127.0.0.1:%(origin)d {
    transport http {
      keepalive_idle_conns_per_host 256
    }
  }
}
""",
    "hitch": """
frontend = "[127.0.0.1]:%(port)d"
backend = "[127.0.0.1]:%(origin)d"
pem-file = "%(dir)s/%(key)s.pem"
workers = 1
backlog = 4096
ocsp-dir = ""
%(hitch_user)s
""",
    # The limits and buffer sizes of Debian's packages. nginx would spool each stalled body to a file.
    "stock-nginx": """
user nobody nogroup; daemon off; master_process off; pid %(dir)s/%(port)d.pid; error_log stderr;
events { worker_connections 768; }
http { access_log off;
  client_body_temp_path %(dir)s/t; proxy_temp_path %(dir)s/t; fastcgi_temp_path %(dir)s/t;
  uwsgi_temp_path %(dir)s/t; scgi_temp_path %(dir)s/t;
  upstream app { server 127.0.0.1:%(origin)d; keepalive 32; }
  server { listen 127.0.0.1:%(port)d ssl http2; ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate %(dir)s/%(key)s.crt; ssl_certificate_key %(dir)s/%(key)s.key;
    location / { %(nginx_pass)s; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_max_temp_file_size 0; proxy_request_buffering off; } } }
""",
    "stock-haproxy": """
global
  nbthread 1
defaults
  mode http
  timeout connect 5s
  timeout client 50s
  timeout server 50s
listen app
  bind 127.0.0.1:%(port)d ssl crt %(dir)s/%(key)s.pem %(haproxy_alpn)s
  server origin 127.0.0.1:%(origin)d %(haproxy_server)s
""",
    "origin": """
user nobody nogroup; daemon off; master_process off; pid %(dir)s/%(port)d.pid; error_log stderr;
events { worker_connections 16000; }
http { access_log off; sendfile on; keepalive_requests 10000000; open_file_cache max=16;
  client_body_temp_path %(dir)s/t; proxy_temp_path %(dir)s/t; fastcgi_temp_path %(dir)s/t;
  uwsgi_temp_path %(dir)s/t; scgi_temp_path %(dir)s/t;
  server { listen 127.0.0.1:%(port)d backlog=4096; root %(dir)s; %(nginx_server)s
    client_max_body_size 0; client_body_buffer_size 128k; location /put { dav_methods PUT; } } }
""",
}
# What fills `http3` above. The peers have GSO on and Retry off. All take 100 streams at once, since
# Caddy has no setting for it. HAProxy's pacing is off because it costs CPU.
# Small TLS records save nginx and HAProxy a round trip in the HTTP/2 columns of first_byte.py.
HTTP3 = {
    "twostep": "limits: {streams: 100}",
    "nginx": """
    listen %(address)s:%(port)d quic; quic_gso on; quic_retry off;
    http3_max_concurrent_streams %(nginx_streams)d; ssl_buffer_size 4k;
""",
    "haproxy": """
global
  ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256
  tune.bufsize %(haproxy_buffer)d
  tune.ssl.maxrecord 1419
  tune.quic.retry-threshold 8000
  tune.quic.disable-tx-pacing
frontend quic
  bind quic4@%(address)s:%(port)d ssl crt %(dir)s/%(key)s.pem alpn h3
  default_backend app
""",
    "h2o": "listen: {<<: *tcp, type: quic, quic: {retry: OFF}}",
    "caddy": "h3",
}
FLAGS = {
    "twostep": "run -c",
    "nginx": "-e stderr -c",
    "origin": "-e stderr -c",
    "haproxy": "-db -f",
    "stock-nginx": "-e stderr -c",
    "stock-haproxy": "-db -f",
    "h2o": "-c",
    "caddy": "run --adapter caddyfile --config",
    "hitch": "--config",
}
