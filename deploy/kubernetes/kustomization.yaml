# See docs/kubernetes.md. Do not set a namespace here or in an overlay, because the resources use two namespaces.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - rbac.yaml
  - network.yaml
  - broker.yaml
configMapGenerator:
  - name: offstage
    namespace: offstage
    literals: # any of the broker's settings
      - OFFSTAGE_ALLOCATOR=kubernetes
      - OFFSTAGE_KUBERNETES_NAMESPACE=offstage-browsers
      - OFFSTAGE_KUBERNETES_OWNER=offstage
      - OFFSTAGE_BROWSERS=20
      - OFFSTAGE_STANDBY=true
      - OFFSTAGE_HTTP=0.0.0.0:7400
      - OFFSTAGE_TOKEN_FILE=/etc/offstage/secret/token
      - OFFSTAGE_LOG=-
      - OFFSTAGE_LOG_FORMAT=json
