# The broker's image, from the programs in bin/:
#
#   GOOS=linux make build && docker build -t offstage -f deploy/broker/Dockerfile bin
FROM scratch
COPY offstage offstaged /bin/

# The user is numeric, so that Kubernetes can verify that it is not root.
USER 1000:1000
ENV OFFSTAGE_HOME=/run/offstage/home
EXPOSE 7400
ENTRYPOINT ["/bin/offstaged", "--serve"]
