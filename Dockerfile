# docker build -t twostep .
# docker run --rm -p 127.0.0.1:8443:8443 -p 127.0.0.1:8443:8443/udp -p 127.0.0.1:9145:9145 twostep
# docs/deployment.md says how to mount a configuration, or to serve one site without any.

ARG BASE=docker.io/library/debian:12-slim

# Empty, for Debian's BoringSSL. `--build-context boringssl=PREFIX` puts a prebuilt one in its place.
FROM scratch AS boringssl
WORKDIR /

FROM $BASE AS build
COPY deploy/archive.sh deploy/http3.sh deploy/packages.sh /src/deploy/
RUN bash -ec 'source /src/deploy/packages.sh; install_packages "${BUILD_PACKAGES[@]}" "${DEB_PACKAGES[@]}"'
# ON fails the build if the libraries for HTTP/3 cannot be had, and OFF does without them.
ARG TWOSTEP_HTTP3=AUTO
RUN bash -ec 'source /src/deploy/http3.sh; provide_http3_libraries'
COPY --from=boringssl / /opt/boringssl/
COPY . /src/
RUN cmake -S /src -B /build -G Ninja -DBORINGSSL_ROOT="$(find /opt/boringssl -maxdepth 0 ! -empty)" \
      -DTWOSTEP_HTTP3="$TWOSTEP_HTTP3" \
 && cmake --build /build --target package --parallel "$(nproc)"

# The package names the libraries that this binary needs, and no others are installed.
FROM $BASE
RUN --mount=from=build,source=/build,target=/build \
    useradd --uid 10001 --user-group --home-dir /nonexistent --shell /usr/sbin/nologin twostep \
 && apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends /build/twostep_*.deb \
 && apt-get clean \
 && rm -r /var/lib/apt/lists/* /etc/twostep/* \
 && chown twostep: /var/lib/twostep
COPY deploy/docker/ /usr/local/libexec/twostep/

# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
# The demo's key stays in memory, and the root file system can be read-only.
ENV TMPDIR=/dev/shm TWOSTEP_CONFIG=/etc/twostep/twostep.yaml
# For ACME's account and certificates. Give it a name, or each new container orders them again.
VOLUME /var/lib/twostep
# For the large bodies of routes with buffer_request.
VOLUME /var/tmp
EXPOSE 8443 8443/udp 9145
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["/usr/local/libexec/twostep/healthcheck.sh"]
ENTRYPOINT ["/usr/local/libexec/twostep/entrypoint.sh"]
CMD []
