# Only a password that travels unencrypted guards a browser's CDP port, so only the broker may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-the-broker
  namespace: offstage-browsers
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: offstage
          podSelector:
            matchLabels:
              app.kubernetes.io/name: offstage
      ports:
        - port: cdp
