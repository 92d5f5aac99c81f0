# Stateless replicas over stores that you provide. See docs/deploying.md, which also makes the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: casegraph
  labels: {app: casegraph}
data:
  CASEGRAPH_GRAPH_URL: neo4j://neo4j:7687
  CASEGRAPH_GRAPH_USER: neo4j
  CASEGRAPH_COLD_URL: s3://BUCKET/casegraph
  CASEGRAPH_COLD_REGION: us-east-1
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: casegraph
  labels: {app: casegraph}
  annotations:
    # The role has s3-policy.json. With it the pods need no S3 keys.
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/casegraph
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: casegraph-serve
  labels: {app: casegraph, component: serve}
spec:
  # The autoscaler owns `replicas`.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: casegraph, component: serve}
  template:
    metadata:
      labels: {app: casegraph, component: serve}
    spec:
      enableServiceLinks: false # or the Service adds variables with the prefix of our settings
      serviceAccountName: casegraph
      automountServiceAccountToken: false # EKS mounts another token for the role
      terminationGracePeriodSeconds: 45 # 5 s to leave the Service, 25 s for requests, and time to close
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: casegraph, component: serve}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: casegraph:0.1.0 # the name that you pushed it under
          args: [serve, --host, 0.0.0.0, --port, "8377"]
          envFrom:
            - configMapRef: {name: casegraph}
            - secretRef: {name: casegraph-notify, optional: true} # see docs/notifications.md
          env:
            - name: CASEGRAPH_GRAPH_PASSWORD
              valueFrom:
                secretKeyRef: {name: casegraph, key: graph-password}
            - name: CASEGRAPH_WORKING_URL
              valueFrom:
                secretKeyRef: {name: casegraph, key: working-url}
            - name: CASEGRAPH_FACTS_URL
              valueFrom:
                secretKeyRef: {name: casegraph, key: facts-url}
            - name: CASEGRAPH_COLD_ACCESS_KEY # these two are only for an S3 without IAM roles
              valueFrom:
                secretKeyRef: {name: casegraph, key: cold-access-key, optional: true}
            - name: CASEGRAPH_COLD_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: casegraph, key: cold-secret-key, optional: true}
          ports:
            - {name: http, containerPort: 8377}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}} # only caches
        - {name: tmp, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: casegraph-jobs
  labels: {app: casegraph, component: jobs}
spec:
  replicas: 1 # more are safe, as a lease gives each job to one runner
  selector:
    matchLabels: {app: casegraph, component: jobs}
  template:
    metadata:
      labels: {app: casegraph, component: jobs}
    spec:
      enableServiceLinks: false # or the Service adds variables with the prefix of our settings
      serviceAccountName: casegraph
      automountServiceAccountToken: false # EKS mounts another token for the role
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: jobs
          image: casegraph:0.1.0 # the name that you pushed it under
          args: [jobs, run, --all-tenants]
          envFrom:
            - configMapRef: {name: casegraph}
          env:
            - name: CASEGRAPH_GRAPH_PASSWORD
              valueFrom:
                secretKeyRef: {name: casegraph, key: graph-password}
            - name: CASEGRAPH_WORKING_URL
              valueFrom:
                secretKeyRef: {name: casegraph, key: working-url}
            - name: CASEGRAPH_FACTS_URL
              valueFrom:
                secretKeyRef: {name: casegraph, key: facts-url}
            - name: CASEGRAPH_COLD_ACCESS_KEY # these two are only for an S3 without IAM roles
              valueFrom:
                secretKeyRef: {name: casegraph, key: cold-access-key, optional: true}
            - name: CASEGRAPH_COLD_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: casegraph, key: cold-secret-key, optional: true}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}} # only caches
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: casegraph
  labels: {app: casegraph, component: serve}
spec:
  selector: {app: casegraph, component: serve}
  ports:
    - {name: http, port: 8377, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: casegraph-serve
  labels: {app: casegraph, component: serve}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: casegraph, component: serve}
---
# prometheus.yaml and prometheus-adapter.yaml make the two metrics.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: casegraph-serve
  labels: {app: casegraph, component: serve}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: casegraph-serve}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: casegraph_requests_in_flight}
        target: {type: AverageValue, averageValue: "4"}
    - type: Pods
      pods:
        metric: {name: casegraph_request_p95_seconds}
        target: {type: AverageValue, averageValue: 250m}
  behavior:
    # A new replica is slow until it has built its caches, which must not call for yet more replicas.
    scaleUp:
      stabilizationWindowSeconds: 60
      policies:
        - {type: Pods, value: 2, periodSeconds: 120}
    scaleDown:
      stabilizationWindowSeconds: 600
