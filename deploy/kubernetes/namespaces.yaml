# Anybody who can create Pods in a namespace can read its Secrets, so the browsers get a separate namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: offstage
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: offstage-browsers
  labels:
    pod-security.kubernetes.io/enforce: restricted
