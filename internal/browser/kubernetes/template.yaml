# The Pod that the broker creates for a browser, and the claim that it creates for a profile. The file given with
# --kubernetes-template is merged into these.
apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/name: offstage-browser
spec:
  hostname: offstage # fixed, because Chromium will not break a profile lock that was left under another host name
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 20
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  tolerations: # a lease on a lost node fails after 30 s rather than 5 min
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  containers:
    - name: browser
      image: offstage-browser
      imagePullPolicy: IfNotPresent
      terminationMessagePolicy: FallbackToLogsOnError
      ports:
        - {name: cdp, containerPort: 9222}
      volumeMounts:
        - {name: profile, mountPath: /profile}
      resources:
        requests: {cpu: 250m, memory: 512Mi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/name: offstage-browser
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
