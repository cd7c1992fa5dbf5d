# From the project's root: docker build -f docker/Dockerfile -t keyhole .
# scripts/check-clean-root runs these steps without an engine, and knows only the forms used here.

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/common.sh scripts/common.sh
RUN bash -ec 'source scripts/common.sh; install_build_packages dpkg-dev file'
COPY . .
RUN cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
    && cmake --build build --target package \
    && mv build/keyhole_*.deb /keyhole.deb

FROM debian:12-slim
COPY --from=build /keyhole.deb /tmp/keyhole.deb
# curl is for the health check; keyhole needs its library anyway.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        /tmp/keyhole.deb curl \
    && rm -rf /tmp/keyhole.deb /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin keyhole \
    && install -d -o 10001 -g 10001 -m 700 /var/cache/keyhole
USER 10001:10001
# On this address keyhole starts only with KEYHOLE_CLIENTS or KEYHOLE_ALLOW_ANONYMOUS.
ENV KEYHOLE_LISTEN=0.0.0.0:7430
EXPOSE 7430
HEALTHCHECK --interval=10s --timeout=3s --start-period=5s CMD curl -fsSk --noproxy '*' \
    "http${KEYHOLE_TLS_CERT:+s}://127.0.0.1:${KEYHOLE_LISTEN##*:}/_keyhole/health"
ENTRYPOINT ["keyhole"]
CMD ["serve"]
