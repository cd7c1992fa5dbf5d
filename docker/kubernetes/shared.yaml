# Three replicas behind two balancers, as the service keyhole:7430 in the namespace keyhole.
# It needs the secret keyhole-clients and the config map keyhole-haproxy: see docs/deploying.md.
# Set the image and the region. The service account's role must be able to read the bucket.
apiVersion: v1
kind: ServiceAccount
metadata: {name: keyhole, namespace: keyhole}
---
apiVersion: v1
kind: Service
metadata: {name: replicas, namespace: keyhole}
spec:
  clusterIP: None
  # The balancers check health themselves, and must not lose the name of a replica that drains.
  publishNotReadyAddresses: true
  selector: {app: keyhole}
  ports:
    - {name: s3, port: 7430}
    - {name: admin, port: 7431}
---
# Stable names keep each object with the same replica in every balancer, and so with the volume that
# has it cached.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: replica, namespace: keyhole}
spec:
  serviceName: replicas
  replicas: 3
  # Time for the balancers to learn a new pod's address before the next one stops.
  minReadySeconds: 40
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: keyhole}
  template:
    metadata:
      labels: {app: keyhole}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7431"}
    spec:
      serviceAccountName: keyhole
      enableServiceLinks: false
      # The drain delay, and then up to 20 seconds for running requests.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # Or each start would walk the whole cache.
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: keyhole}
      containers:
        - name: keyhole
          image: keyhole:0.2.0
          env:
            - {name: KEYHOLE_REGION, value: us-east-1}
            - {name: KEYHOLE_CLIENTS, value: /etc/keyhole/clients}
            - {name: KEYHOLE_ADMIN_LISTEN, value: "0.0.0.0:7431"}
            - {name: KEYHOLE_ADMIN_PUBLIC, value: "true"}
            - {name: KEYHOLE_DRAIN_DELAY, value: 5s}
            - {name: KEYHOLE_THREADS, value: "2"}
            - {name: KEYHOLE_CACHE_SIZE, value: 1GiB}
            - {name: KEYHOLE_CACHE_DIR, value: /var/cache/keyhole}
            - {name: KEYHOLE_CACHE_DIR_SIZE, value: 45GiB}
            - {name: KEYHOLE_MEMORY_LIMIT, value: 512MiB}
            - {name: KEYHOLE_LEDGER, value: "-"}
          ports:
            - {name: s3, containerPort: 7430}
            - {name: admin, containerPort: 7431}
          readinessProbe:
            httpGet: {path: /_keyhole/health, port: s3}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /_keyhole/health, port: s3}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: clients, mountPath: /etc/keyhole, readOnly: true}
            - {name: cache, mountPath: /var/cache/keyhole}
      volumes:
        - name: clients
          secret: {secretName: keyhole-clients, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: replica, namespace: keyhole}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: keyhole}
---
# The admin port has no auth and its report shows object names, so only monitoring may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: replica, namespace: keyhole}
spec:
  podSelector:
    matchLabels: {app: keyhole}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: keyhole-balancer}
      ports:
        - port: 7430
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 7431
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: balancer, namespace: keyhole}
spec:
  replicas: 2
  selector:
    matchLabels: {app: keyhole-balancer}
  template:
    metadata:
      labels: {app: keyhole-balancer}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: haproxy
          image: haproxy:3.0
          # Without -n, HAProxy sizes itself by the limit on open files, which may be a billion.
          args: [-f, /usr/local/etc/haproxy/haproxy.cfg, -n, "2000"]
          env:
            - {name: BALANCER_LISTEN, value: "0.0.0.0:7430"}
            # HAProxy's resolver uses no search domains.
            - {name: REPLICA_0, value: "replica-0.replicas.keyhole.svc.cluster.local:7430"}
            - {name: REPLICA_1, value: "replica-1.replicas.keyhole.svc.cluster.local:7430"}
            - {name: REPLICA_2, value: "replica-2.replicas.keyhole.svc.cluster.local:7430"}
          ports:
            - {name: s3, containerPort: 7430}
          readinessProbe:
            httpGet: {path: /_keyhole/health, port: s3}
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"] # Until the service has stopped sending connections here.
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy, readOnly: true}
      volumes:
        - name: config
          configMap: {name: keyhole-haproxy}
---
apiVersion: v1
kind: Service
metadata: {name: keyhole, namespace: keyhole}
spec:
  selector: {app: keyhole-balancer}
  ports:
    - {name: s3, port: 7430, targetPort: s3}
