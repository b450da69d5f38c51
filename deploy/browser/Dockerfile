# The default image of the docker and kubernetes allocators:
#
#   docker build -t offstage-browser deploy/browser
ARG BASE=debian:bookworm-slim
FROM $BASE

COPY packages.txt /tmp/
RUN apt-get update \
 && xargs apt-get install -y --no-install-recommends </tmp/packages.txt \
 && rm -rf /var/lib/apt/lists/* /tmp/packages.txt \
 && useradd --uid 1000 --create-home browser \
 && install -d -o browser -g browser /profile \
 && install -d -m 1777 /tmp/.X11-unix
COPY entry.sh /usr/local/bin/offstage-browser
COPY gate.sh /usr/local/bin/offstage-gate

# The user is numeric, so that Kubernetes can verify that it is not root.
USER 1000:1000
EXPOSE 9222
ENTRYPOINT ["tini", "--", "offstage-browser"]
