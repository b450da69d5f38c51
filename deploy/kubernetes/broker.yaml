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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: offstage
  namespace: offstage
spec:
  # A database has one broker at a time, so a second could only wait for the first to go.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: offstage
  template:
    metadata:
      labels:
        app.kubernetes.io/name: offstage
    spec:
      serviceAccountName: offstage
      enableServiceLinks: false # its own Service's would pass for settings
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      tolerations: # it leaves a lost node after 10 s rather than 5 min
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
          startupProbe: # it may have to wait for its predecessor's lock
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
