# Whoever may make Pods in a namespace can read its Secrets, so the browsers have one to themselves.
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
