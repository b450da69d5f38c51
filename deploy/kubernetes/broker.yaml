apiVersion: v1
kind: Service
metadata:
  name: offstage
  namespace: offstage
spec:
  selector:
    app.kubernetes.io/name: offstage
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: offstage
  namespace: offstage
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # an outage of the database must not hold up a drain
  selector:
    matchLabels:
      app.kubernetes.io/name: offstage
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: offstage
  namespace: offstage
spec:
  # One replica is the active broker. The other is a standby, which is ready while it can forward requests to the first.
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: offstage
  template:
    metadata:
      labels:
        app.kubernetes.io/name: offstage
    spec:
      serviceAccountName: offstage
      enableServiceLinks: false # the broker would read its own Service's OFFSTAGE_* variables as settings
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: offstage
      tolerations: # move a broker off a lost node after 10 s rather than 5 min
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
      containers:
        - name: broker
          image: offstage
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          envFrom:
            - configMapRef: {name: offstage}
          env:
            - name: OFFSTAGE_STORE
              valueFrom:
                secretKeyRef: {name: offstage, key: store}
          ports:
            - {name: http, containerPort: 7400}
          lifecycle:
            preStop: # keep serving until the Service has stopped sending requests here
              sleep: {seconds: 3}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /run/offstage}
            - {name: secret, mountPath: /etc/offstage/secret, readOnly: true}
      volumes:
        - name: home
          emptyDir: {}
        - name: secret
          secret: {secretName: offstage, defaultMode: 0440}
