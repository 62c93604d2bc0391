# docker build -t twostep .
# docker run -p 443:8443 -v "$PWD/conf:/etc/twostep:ro" twostep
#
# For a current BoringSSL, put its prefix (include/, and static libraries in lib/) in ./boringssl
# and add --build-arg BORINGSSL_ROOT=/src/boringssl.

FROM debian:12-slim AS base
SHELL ["/bin/bash", "-ec"]
COPY deploy/packages.sh /usr/local/share/twostep/

FROM base AS build
ARG BORINGSSL_ROOT=
RUN source /usr/local/share/twostep/packages.sh; install_packages "${BUILD_PACKAGES[@]}"
COPY . /src
RUN cmake -S /src -B /build -G Ninja; cmake --build /build --target twostep

FROM base
ARG BORINGSSL_ROOT=
RUN source /usr/local/share/twostep/packages.sh; install_packages "${RUNTIME_PACKAGES[@]}"; \
    rm -rf /var/lib/apt/lists/*; \
    useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin twostep
COPY --from=build /build/twostep /usr/local/bin/twostep

# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
EXPOSE 8443 9145
ENTRYPOINT ["twostep"]
CMD ["run", "-c", "/etc/twostep/twostep.yaml"]
