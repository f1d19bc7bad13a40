apiVersion: apps/v1
kind: Deployment
metadata:
  name: pawl
  namespace: pawl
  labels: { app.kubernetes.io/name: pawl }
spec:
  # Workers are interchangeable, so there is no leader to elect.
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: pawl }
  template:
    metadata:
      labels: { app.kubernetes.io/name: pawl }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      serviceAccountName: pawl
      # The worker stops within 27 s.
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: pawl }
      containers:
        - name: worker
          image: pawl
          args: [worker, --config=/etc/pawl/pawl.yaml, "--listen=:9464"]
          envFrom:
            - configMapRef: { name: pawl-environment }
            # TEMPORAL_API_KEY, a webhook's URL, GITHUB_TOKEN, clusters' variables.
            - secretRef: { name: pawl-secrets, optional: true }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/pawl, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: pawl-config }
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pawl
  namespace: pawl
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: pawl }
