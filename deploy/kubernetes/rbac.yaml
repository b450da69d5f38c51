apiVersion: v1
kind: ServiceAccount
metadata:
  name: offstage
  namespace: offstage
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: offstage
  namespace: offstage-browsers
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete, get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: offstage
  namespace: offstage-browsers
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: offstage
subjects:
  - kind: ServiceAccount
    name: offstage
    namespace: offstage
